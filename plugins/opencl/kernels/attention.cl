// Attention under a running softmax, so that scores never leave the work-group.
//
// A TEAM of items has ROWS queries, and takes the keys in blocks of four for each member. A member
// scores its four keys, the team exchanges the scores and then their weights through local memory,
// and each member adds the block to its own VECTORS of the results.
//
// Dimension 1 is the head. Dimension 2 is a slab of the values' depth, if that is too deep for the
// team's registers.

#define EACH_ROW                                                                                   \
    UNROLL                                                                                         \
    for (int row = 0; row < ROWS; row++)
#define EACH_VECTOR                                                                                \
    UNROLL                                                                                         \
    for (int vector = 0; vector < VECTORS; vector++)
#define COLUMN (4 * (((int)get_global_id(2) * VECTORS + vector) * TEAM + member))

// Rows past the last query repeat it.
#define QUERY min(first_query + row, query_count - 1)

// Keys past the last score minus infinity.
static void score(PARAMETERS, float4 *scores, int head, int first_query, int first_key) {
    const int count = key_count - first_key;
    if (count <= 0) {
        EACH_ROW {
            scores[row] = -INFINITY;
        }
        return;
    }
    const int queries_start = queries_head(head);
    const int keys_start = keys_head(head);
    EACH_ROW {
        scores[row] = 0.0f;
    }
    for (int term = 0; term < depth; term += 4) {
        float4 block[4];
        UNROLL
        for (int key = 0; key < 4; key++) {
            const int start = keys_start + min(first_key + key, key_count - 1) * keys_token_step;
            block[key] = keys_vector(start + term * keys_depth_step, depth - term);
        }
        transpose_block(block);
        EACH_ROW {
            const int start = queries_start + QUERY * queries_token_step;
            const float4 query = queries_vector(start + term * queries_depth_step, depth - term);
            scores[row] = add_products(scores[row], query, block);
        }
    }
    EACH_ROW {
        scores[row] *= scale;
#if HAS_BIASES
        scores[row] +=
            biases_vector(biases_head(head) + QUERY * biases_token_step + first_key, count);
#endif
#if HAS_MASK
        const float4 flags =
            mask_vector(mask_head(head) + QUERY * mask_token_step + first_key, count);
        scores[row] = select(scores[row], (float4)filler, MASKS_TRUE ? flags != 0 : flags == 0);
#endif
        scores[row] = first_lanes(scores[row], count, -INFINITY);
    }
}

// Adds four keys' values, by their weights for each row.
static void mix_values(PARAMETERS, float4 sums[ROWS][VECTORS], const float4 *weights, int head,
                       int first_key, int member) {
    EACH_VECTOR {
        if (COLUMN >= columns) {
            continue;
        }
        const int start = values_head(head) + COLUMN * values_depth_step;
        float4 block[4];
        UNROLL
        for (int key = 0; key < 4; key++) {
            const int index = start + min(first_key + key, key_count - 1) * values_token_step;
            const float4 value = values_vector(index, columns - COLUMN);
            block[key] = first_key + key < key_count ? value : (float4)0.0f;
        }
        EACH_ROW {
            sums[row][vector] = add_products(sums[row][vector], weights[row], block);
        }
    }
}

KERNEL attention(PARAMETERS) {
    local float shared_peaks[ROWS][GROUP_SIZE];
    local float4 shared_weights[ROWS][GROUP_SIZE];
    const int self = get_local_id(0);
    const int member = self % TEAM;
    const int leader = self - member;
    const int first_query = (int)get_global_id(0) / TEAM * ROWS;
    const int head = get_global_id(1);
    float peaks[ROWS];
    float totals[ROWS];
    float4 sums[ROWS][VECTORS];
    EACH_ROW {
        peaks[row] = -FLT_MAX; // finite, so that a block of masked keys gives zeros and not NaN
        totals[row] = 0.0f;
        EACH_VECTOR {
            sums[row][vector] = 0.0f;
        }
    }

    for (int first_key = 0; first_key < key_count; first_key += 4 * TEAM) {
        float4 scores[ROWS];
        score(ARGUMENTS, scores, head, first_query, first_key + 4 * member);
        EACH_ROW {
            shared_peaks[row][self] = lane_maximum(scores[row]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_ROW {
            float peak = peaks[row];
            UNROLL
            for (int other = 0; other < TEAM; other++) {
                peak = fmax(peak, shared_peaks[row][leader + other]);
            }
            const float decay = exp(peaks[row] - peak);
            peaks[row] = peak;
            totals[row] *= decay;
            EACH_VECTOR {
                sums[row][vector] *= decay;
            }
            shared_weights[row][self] = exp(scores[row] - peak);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int other = 0; other < TEAM && first_key + 4 * other < key_count; other++) {
            float4 weights[ROWS];
            EACH_ROW {
                weights[row] = shared_weights[row][leader + other];
                totals[row] += lane_sum(weights[row]);
            }
            mix_values(ARGUMENTS, sums, weights, head, first_key + 4 * other, member);
        }
    }

    EACH_ROW {
        EACH_VECTOR {
            if (first_query + row < query_count && COLUMN < columns) {
                const bool is_cleared = CLEARS_NAN && !(totals[row] > 0.0f);
                store(ARGUMENTS, is_cleared ? (float4)0.0f : sums[row][vector] / totals[row],
                      head * query_count + first_query + row, COLUMN, columns - COLUMN);
            }
        }
    }
}
