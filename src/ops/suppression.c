// Non-maximum suppression: takes boxes by falling score, and drops those that overlap a taken one.
// The soft kind also lowers the scores of those that overlap it less, and the batched kind selects
// for each class of each image.
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/compiler.h"
#include "ops/indices.h"
#include "ops/operators.h"

enum input {
    BOXES,
    SCORES,
    MOST_SELECTED,
    OVERLAP_THRESHOLD,
    SCORE_THRESHOLD,
    SIGMA,
};

// A box is two opposite corners, each as y and x.
enum {
    BOX_VALUES = 4
};

static bool is_soft(const struct operator_call *call) {
    return call->input_count > SIGMA;
}

// Gives the shape of the selected indices, for scores of this rank.
static tarsia_status infer_indices(const struct operator_call *call, int32_t rank,
                                   tarsia_shape *shape, tarsia_error *error) {
    const tarsia_tensor *scores = call->inputs[SCORES].tensor;
    TRY(check_type(scores, "the scores", TARSIA_FLOAT32, error));
    TRY(check_rank(scores, "the scores", rank, error));
    const int32_t *sizes = scores->shape.dimensions;
    const tarsia_shape boxes = rank == 1 ? (tarsia_shape){2, {sizes[0], BOX_VALUES}}
                                         : (tarsia_shape){3, {sizes[0], sizes[2], BOX_VALUES}};
    TRY(check_type(call->inputs[BOXES].tensor, "the boxes", TARSIA_FLOAT32, error));
    TRY(check_shape(call->inputs[BOXES].tensor, "the boxes", &boxes, error));
    for (size_t input = OVERLAP_THRESHOLD; input < call->input_count; input++) {
        const char *role = input == SIGMA ? "sigma" : "each threshold";
        TRY(check_one_value(call->inputs[input].tensor, role, scores, error));
    }
    *shape = scores->shape;
    TRY(check_indices(call->inputs[MOST_SELECTED].tensor, "the most to select", 1, error));
    TRY(read_amount(&call->inputs[MOST_SELECTED], 0, "a number to select", 0,
                    &shape->dimensions[rank - 1], error));
    return check_type(call->outputs[0].tensor, "the selected indices", TARSIA_INT32, error);
}

static tarsia_status infer_batched(const struct operator_call *call, tarsia_shape *shapes,
                                   tarsia_error *error) {
    return infer_indices(call, 3, &shapes[0], error);
}

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    TRY(infer_indices(call, 1, &shapes[0], error));
    if (is_soft(call)) {
        TRY(check_type(call->outputs[1].tensor, "the selected scores", TARSIA_FLOAT32, error));
        shapes[1] = shapes[0];
    }
    const size_t last = call->output_count - 1;
    shapes[last] = (tarsia_shape){0};
    return check_type(call->outputs[last].tensor, "the count", TARSIA_INT32, error);
}

// ---- A heap of candidates, with the best first ----

struct candidate {
    float score;
    int32_t box;
    int32_t compared; // with how many of the selected boxes
};

static int32_t last_size(const struct operand *operand) {
    return operand->tensor->shape.dimensions[operand->tensor->shape.rank - 1];
}

static size_t scratch_bytes(const struct operator_call *call) {
    return saturating_multiply((size_t)last_size(&call->inputs[SCORES]), sizeof(struct candidate));
}

static bool is_better(const struct candidate *first, const struct candidate *second) {
    return first->score != second->score ? first->score > second->score : first->box < second->box;
}

static void sink(struct candidate *heap, size_t count, size_t place) {
    const struct candidate sinking = heap[place];
    for (size_t child = 2 * place + 1; child < count; child = 2 * place + 1) {
        child += child + 1 < count && is_better(&heap[child + 1], &heap[child]);
        if (!is_better(&heap[child], &sinking)) {
            break;
        }
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = sinking;
}

static float scalar(const struct operator_call *call, enum input input) {
    return *(const float *)call->inputs[input].data;
}

static size_t make_heap(const struct operator_call *call, struct candidate *heap) {
    const float *scores = call->inputs[SCORES].data;
    size_t count = 0;
    for (int32_t box = 0; box < last_size(&call->inputs[SCORES]); box++) {
        if (scores[box] > scalar(call, SCORE_THRESHOLD)) {
            heap[count++] = (struct candidate){scores[box], box, 0};
        }
    }
    for (size_t place = count / 2; place > 0; place--) {
        sink(heap, count, place - 1);
    }
    return count;
}

// ---- Selection ----

static float lesser(float first, float second) {
    return second < first ? second : first;
}

static float greater(float first, float second) {
    return second > first ? second : first;
}

static float area(const float *box) {
    return fabsf((box[2] - box[0]) * (box[3] - box[1]));
}

static float shared_length(const float *first, const float *second) {
    const float begin = greater(lesser(first[0], first[2]), lesser(second[0], second[2]));
    const float end = lesser(greater(first[0], first[2]), greater(second[0], second[2]));
    return greater(end - begin, 0);
}

static float intersection_over_union(const float *first, const float *second) {
    if (area(first) <= 0 || area(second) <= 0) {
        return 0;
    }
    const float shared = shared_length(first, second) * shared_length(first + 1, second + 1);
    return shared / (area(first) + area(second) - shared);
}

// Compares a candidate with the boxes selected since it was last seen. Returns whether it stays.
static bool survives(const struct operator_call *call, struct candidate *candidate,
                     int32_t selected_count) {
    const float(*boxes)[BOX_VALUES] = (const float(*)[BOX_VALUES])call->inputs[BOXES].data;
    const int32_t *selected = call->outputs[0].data;
    const float sigma = is_soft(call) ? scalar(call, SIGMA) : 0;
    for (int32_t index = selected_count - 1; index >= candidate->compared; index--) {
        const float overlap =
            intersection_over_union(boxes[candidate->box], boxes[selected[index]]);
        if (overlap >= scalar(call, OVERLAP_THRESHOLD)) {
            return false;
        }
        if (sigma > 0) {
            candidate->score *= expf(-0.5F / sigma * overlap * overlap);
        }
    }
    candidate->compared = selected_count;
    return candidate->score > scalar(call, SCORE_THRESHOLD);
}

static int32_t select_boxes(const struct operator_call *call) {
    struct candidate *heap = call->scratch;
    size_t count = make_heap(call, heap);
    int32_t selected = 0;
    while (count > 0 && selected < last_size(&call->outputs[0])) {
        const float score = heap[0].score;
        bool stays = survives(call, &heap[0], selected);
        // One whose score was lowered has to come to the top again.
        if (stays && heap[0].score == score) {
            ((int32_t *)call->outputs[0].data)[selected] = heap[0].box;
            if (is_soft(call)) {
                ((float *)call->outputs[1].data)[selected] = score;
            }
            selected++;
            stays = false;
        }
        heap[0] = stays ? heap[0] : heap[--count];
        sink(heap, count, 0);
    }
    return selected;
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    if (is_soft(call) && scalar(call, SIGMA) < 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a sigma of at least 0, found %g",
                    scalar(call, SIGMA));
    }
    for (size_t output = 0; output < call->output_count; output++) {
        const size_t bytes = tarsia_tensor_bytes(call->outputs[output].tensor);
        if (bytes != 0) {
            memset(call->outputs[output].data, 0, bytes);
        }
    }
    *(int32_t *)call->outputs[call->output_count - 1].data = select_boxes(call);
    return TARSIA_OK;
}

// Each class is a plain suppression, whose operands point into the whole tensors.
static tarsia_status run_batched(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const tarsia_shape *shape = &call->inputs[SCORES].tensor->shape;
    const size_t classes = (size_t)shape->dimensions[1];
    const size_t boxes = (size_t)shape->dimensions[2];
    const size_t most = (size_t)last_size(&call->outputs[0]);
    struct operand inputs[SIGMA];
    struct operand output = call->outputs[0];
    const struct operator_call part = {NULL,    inputs, COUNT_OF(inputs),
                                       &output, 1,      .scratch = call->scratch};
    memcpy(inputs, call->inputs, sizeof(inputs));
    // An overlap of just the threshold is allowed here.
    float least_overlap = nextafterf(scalar(call, OVERLAP_THRESHOLD), INFINITY);
    // Where subnormal numbers count as zero, so would the next after it.
    least_overlap = fabsf(least_overlap) < FLT_MIN ? FLT_MIN : least_overlap;
    inputs[OVERLAP_THRESHOLD].data = &least_overlap;
    memset(output.data, -1, tarsia_tensor_bytes(output.tensor));
    for (size_t row = 0; boxes != 0 && row < shape_product(shape, 0, 2); row++) {
        inputs[BOXES].data = (float *)call->inputs[BOXES].data + row / classes * boxes * BOX_VALUES;
        inputs[SCORES].data = (float *)call->inputs[SCORES].data + row * boxes;
        output.data = (int32_t *)call->outputs[0].data + row * most;
        select_boxes(&part);
    }
    return TARSIA_OK;
}

#define SUPPRESSION_MEMBERS                                                                        \
    .static_inputs = INPUT_BIT(MOST_SELECTED), .infer = infer, .run = run,                         \
    .scratch_bytes = scratch_bytes

const struct operator_descriptor operator_non_max_suppression = {
    .name = "non_max_suppression",
    .manual = {"boxes, scores, **most to select**, overlap threshold, score threshold",
               "float32; gives int32 indices, filled up with zeros, and their count"},
    .min_inputs = 5,
    .max_inputs = 5,
    .output_count = 2,
    SUPPRESSION_MEMBERS,
};

const struct operator_descriptor operator_soft_non_max_suppression = {
    .name = "soft_non_max_suppression",
    .manual =
        {"boxes, scores, **most to select**, overlap threshold, score threshold, sigma",
         "float32; gives int32 indices and their scores, filled up with zeros, and their count"},
    .min_inputs = 6,
    .max_inputs = 6,
    .output_count = 3,
    SUPPRESSION_MEMBERS,
};

const struct operator_descriptor operator_batched_non_max_suppression = {
    .name = "batched_non_max_suppression",
    .manual =
        {"images x boxes x 4, scores as images x classes x boxes, **most to select**, overlap "
         "threshold, score threshold",
         "float32; gives int32 indices for each class, filled up with -1; only an overlap "
         "above the threshold suppresses"},
    .min_inputs = 5,
    .max_inputs = 5,
    .output_count = 1,
    .static_inputs = INPUT_BIT(MOST_SELECTED),
    .infer = infer_batched,
    .run = run_batched,
    .scratch_bytes = scratch_bytes,
};
