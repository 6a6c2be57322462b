#include "commands/run/classes.h"

#include <math.h>
#include <stdlib.h>

#include "commands/run/scene.h"
#include "common/allocation.h"
#include "common/elements.h"
#include "data/archive.h"

// An output, seen as a class for each of some positions.
struct output {
    const tarsia_tensor *tensor;
    const void *data;
    size_t positions;
    size_t classes; // the scores at each position; 0 if it holds a class number instead
    size_t stride;  // from one class's score to the next
};

static struct output view_output(const struct runner *runner, size_t index, bool holds_numbers) {
    const tarsia_tensor *tensor = tarsia_session_output(runner->session, index);
    struct output output = {
        .tensor = tensor,
        .data = tarsia_session_output_data(runner->session, index),
        .positions = tarsia_shape_elements(&tensor->shape),
    };
    const bool is_index = (tensor->type == TARSIA_INT32 || tensor->type == TARSIA_INT64) &&
                          tensor->quantization.count == 0;
    if (holds_numbers || is_index || output.positions == 0) {
        return output;
    }
    // The last axis longer than 1 holds the scores, in 1x1x1x1000 as in 1x1000x1x1, unless
    // --layout has moved it or the output is a picture's planes.
    output.classes = 1;
    output.stride = 1;
    const int32_t *sizes = tensor->shape.dimensions;
    struct layout grid;
    const bool has_planes =
        runner->entry.forms.outputs[index].form.layout == TARSIA_LAYOUT_NCHW ||
        (tensor->shape.rank == 4 && find_grid(runner, index, &grid) && grid.planar);
    if (has_planes && sizes[1] > 1) {
        output.classes = (size_t)sizes[1];
        output.stride = (size_t)sizes[2] * (size_t)sizes[3];
    }
    for (int32_t axis = tensor->shape.rank - 1; axis >= 0 && output.classes == 1; axis--) {
        output.classes = (size_t)sizes[axis];
    }
    output.positions /= output.classes;
    return output;
}

// Higher scores first, NaN last, and lower numbers first among equals.
static int compare_classes(const void *first, const void *second) {
    const struct ranked_class *one = first;
    const struct ranked_class *other = second;
    if (isnan(one->score) != isnan(other->score)) {
        return isnan(one->score) ? 1 : -1;
    }
    if (one->score > other->score || one->score < other->score) {
        return one->score > other->score ? -1 : 1;
    }
    return (one->number > other->number) - (one->number < other->number);
}

// The class at a position, or SIZE_MAX if the number there is not below `limit`.
static size_t class_at(const struct output *output, size_t position, size_t limit) {
    if (output->classes == 0) {
        const double number = element_real(output->tensor, output->data, position);
        return number >= 0 && number < (double)limit ? (size_t)number : SIZE_MAX;
    }
    const size_t stride = output->stride;
    const size_t first = position / stride * stride * output->classes + position % stride;
    size_t best = 0;
    double best_score = -INFINITY;
    for (size_t number = 0; number < output->classes; number++) {
        const double score = element_real(output->tensor, output->data, first + number * stride);
        if (score > best_score) {
            best = number;
            best_score = score;
        }
    }
    return best;
}

static void score_shares(const struct output *output, const struct labels *labels,
                         struct ranking *ranking) {
    size_t unknown = 0;
    for (size_t position = 0; position < output->positions; position++) {
        const size_t number = class_at(output, position, ranking->count);
        if (number == SIZE_MAX) {
            unknown++;
        } else {
            ranking->classes[number].score++;
        }
    }
    for (size_t number = 0; number < ranking->count; number++) {
        ranking->classes[number].score /= (double)output->positions;
    }
    if (unknown > 0) {
        note("%s has %zu labels, but %zu values of output '%s' are other numbers", labels->path,
             labels->count, unknown, output->tensor->name);
    }
}

void ranking_sort(struct ranking *ranking) {
    if (ranking->count > 0) {
        qsort(ranking->classes, ranking->count, sizeof(*ranking->classes), compare_classes);
    }
}

static void rank(const struct output *output, const struct labels *labels, size_t top,
                 struct ranking *ranking) {
    if (output->positions == 0) {
        return;
    }
    ranking->names =
        labels_align(labels->count > 0 ? labels : NULL, output->classes, output->tensor->name);
    ranking->is_share = output->classes == 0 || output->positions > 1;
    ranking->count = output->classes == 0 ? labels->count : output->classes;
    ranking->class_count = ranking->count;
    ranking->classes = allocate(ranking->count, sizeof(*ranking->classes));
    for (size_t number = 0; number < ranking->count; number++) {
        ranking->classes[number] = (struct ranked_class){
            .number = number,
            .label = class_name(ranking->names, number),
            .score = ranking->is_share ? 0 : element_real(output->tensor, output->data, number),
        };
    }
    if (ranking->is_share) {
        score_shares(output, labels, ranking);
    }
    ranking_sort(ranking);
    ranking->count = ranking->count < top ? ranking->count : top;
    while (ranking->is_share && ranking->count > 0 &&
           ranking->classes[ranking->count - 1].score == 0) {
        ranking->count--;
    }
}

// Every output that the labels fit is ranked; failing that, the first of class numbers, or else the
// first of all.
static void rank_by_given_labels(const struct runner *runner, struct rankings *rankings) {
    const struct arguments *arguments = runner->entry.arguments;
    const struct labels *labels = &rankings->given_labels;
    bool any_fits = false;
    size_t fallback = 0;
    for (size_t index = rankings->count; index-- > 0;) {
        const struct output output = view_output(runner, index, false);
        size_t skipped = 0;
        if (output.classes == 0) {
            fallback = index;
        } else if (labels_fit(labels, output.classes, &skipped)) {
            rank(&output, labels, (size_t)arguments->top, &rankings->outputs[index]);
            any_fits = true;
        }
    }
    if (!any_fits && rankings->count > 0) {
        const struct output output = view_output(runner, fallback, false);
        rank(&output, labels, (size_t)arguments->top, &rankings->outputs[fallback]);
    }
}

static void read_own_labels(const struct runner *runner, size_t index, struct ranking *ranking) {
    const struct entry *entry = &runner->entry;
    tarsia_tensor_info info;
    tarsia_error error;
    if (tarsia_model_describe_output(entry->model, entry->subgraph, index, &info, &error) !=
        TARSIA_OK) {
        note("the model's labels are not used: %s", error.message);
        return;
    }
    struct contents file = {0};
    if (info.label_file[0] != '\0' && archive_read(entry->model, info.label_file, &file)) {
        const char *problem = labels_parse(&file, &ranking->own_labels);
        if (problem == NULL) {
            note("labels are from %s in the model; --labels overrides them", file.path);
            ranking->own_labels_name_values = info.labels_name_values;
        } else {
            note("the model's labels are not used: %s is %s", file.path, problem);
        }
    }
    free(file.bytes);
}

bool rankings_open(const struct runner *runner, struct rankings *rankings) {
    const size_t count = tarsia_program_output_count(runner->program);
    *rankings =
        (struct rankings){.outputs = allocate(count, sizeof(struct ranking)), .count = count};
    if (runner->entry.arguments->labels != NULL) {
        return labels_read(runner->entry.arguments->labels, &rankings->given_labels);
    }
    for (size_t index = 0; index < count; index++) {
        read_own_labels(runner, index, &rankings->outputs[index]);
    }
    return true;
}

void rank_outputs(const struct runner *runner, bool needs_no_labels, struct rankings *rankings) {
    const bool has_given_labels = rankings->given_labels.count > 0;
    for (size_t index = 0; index < rankings->count; index++) {
        struct ranking *ranking = &rankings->outputs[index];
        free(ranking->classes);
        ranking->classes = NULL;
        ranking->count = 0;
        const struct output output = view_output(runner, index, ranking->own_labels_name_values);
        const bool is_only_list =
            rankings->count == 1 && output.positions == 1 && output.classes > 1;
        if (!has_given_labels &&
            (ranking->own_labels.count > 0 || (needs_no_labels && is_only_list))) {
            rank(&output, &ranking->own_labels, (size_t)runner->entry.arguments->top, ranking);
        }
    }
    if (has_given_labels) {
        rank_by_given_labels(runner, rankings);
    }
}

const struct ranking *first_ranking(const struct rankings *rankings) {
    for (size_t index = 0; index < rankings->count; index++) {
        if (rankings->outputs[index].count > 0) {
            return &rankings->outputs[index];
        }
    }
    return NULL;
}

struct phrase class_phrase(const struct ranked_class *ranked, bool shows_number) {
    struct phrase phrase = printable(ranked->label == NULL ? "class" : ranked->label);
    if (ranked->label == NULL || shows_number) {
        phrase_append(&phrase, ranked->label == NULL ? " %zu" : " (%zu)", ranked->number);
    }
    return phrase;
}

void json_class_members(struct json *json, const struct ranked_class *ranked, const char *key) {
    json_count(json, "index", ranked->number);
    json_string(json, "label", ranked->label);
    json_real(json, key, ranked->score);
}

void rankings_release(struct rankings *rankings) {
    for (size_t index = 0; index < rankings->count; index++) {
        free(rankings->outputs[index].classes);
        labels_release(&rankings->outputs[index].own_labels);
    }
    free(rankings->outputs);
    labels_release(&rankings->given_labels);
}
