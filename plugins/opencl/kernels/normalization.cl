// Softmax and the normalisations of the last axis. A `team` of adjacent items has each row, and
// passes over it three times: for its peak or mean, for a sum, and to store it.

// Gives every member of a team the largest of their values, or their sum. Each call needs its own
// `parts`, as a member may still be reading those of the last.
static float join(local float *parts, float value, int team, bool takes_maximum) {
    const int self = get_local_id(0);
    parts[self] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    const int first = self - self % team;
    float result = parts[first];
    for (int member = 1; member < team; member++) {
        const float part = parts[first + member];
        result = takes_maximum ? fmax(result, part) : result + part;
    }
    return result;
}

// Teams past the last row only keep the barriers.
#define EACH_VECTOR                                                                                \
    for (int column = 4 * ((int)get_local_id(0) % team); row < rows && column < columns;           \
         column += 4 * team)
#define COUNT (columns - column)
#define VALUES input_vector(column + row * columns, COUNT)

KERNEL normalization(PARAMETERS) {
    local float first_parts[GROUP_SIZE];
    local float second_parts[GROUP_SIZE];
    const int row = (int)get_global_id(0) / team;
    float4 sums = 0.0f;
#if SOFTMAX
    // With a negative beta, the largest term is that of the least value.
    const float direction = beta < 0.0f ? -1.0f : 1.0f;
    float4 peaks = -INFINITY;
    EACH_VECTOR {
        peaks = fmax(peaks, first_lanes(VALUES * direction, COUNT, -INFINITY));
    }
    const float peak = join(first_parts, lane_maximum(peaks), team, true) * direction;
    EACH_VECTOR {
        sums += first_lanes(exp((VALUES - peak) * beta), COUNT, 0.0f);
    }
    const float total = join(second_parts, lane_sum(sums), team, false);
    EACH_VECTOR {
        const float4 exponents = (VALUES - peak) * beta;
        const float4 value = LOGARITHM ? exponents - log(total) : exp(exponents) / total;
        store(ARGUMENTS, value, row, column, COUNT);
    }
#else
    // Measuring from the row's first value keeps a large mean from swallowing the deviations.
    const float origin = CENTERS && row < rows ? input_at(row * columns) : 0.0f;
    float mean = 0.0f;
    if (CENTERS) {
        EACH_VECTOR {
            sums += first_lanes(VALUES - origin, COUNT, 0.0f);
        }
        mean = join(first_parts, lane_sum(sums), team, false) / (float)columns;
    }
    float4 squares = 0.0f;
    EACH_VECTOR {
        const float4 deviations = first_lanes(VALUES - origin - mean, COUNT, 0.0f);
        squares += deviations * deviations;
    }
    const float total = join(second_parts, lane_sum(squares), team, false);
    const float factor =
        UNIT_LENGTH ? 1.0f / fmax(sqrt(total), epsilon) : rsqrt(total / (float)columns + epsilon);
    EACH_VECTOR {
        const float4 scaled = (VALUES - origin - mean) * factor * scales_vector(column, COUNT);
        const float4 value = bounded(scaled + shifts_vector(column, COUNT), lowest, highest);
        store(ARGUMENTS, value, row, column, COUNT);
    }
#endif
}
