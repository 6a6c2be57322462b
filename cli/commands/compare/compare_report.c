// Prints a comparison, as a table or as JSON.
#include <math.h>

#include "commands/compare/compare.h"

enum {
    // Of a name in the table, so that a row fits 120 columns.
    NAME_BYTES = 40
};

static size_t count_pairs(const struct layer_comparison *comparison) {
    size_t count = 0;
    for (size_t layer = 0; layer < comparison->sides[CANDIDATE].recording.count; layer++) {
        count += layer_record(comparison, layer, CANDIDATE) != NULL;
    }
    return count;
}

static const char *backends_of(const struct side *side) {
    return side->arguments.backends == NULL ? "cpu" : side->arguments.backends;
}

static struct phrase percent_phrase(double share) {
    struct phrase phrase = {""};
    if (isnan(share)) {
        return (struct phrase){"-"};
    }
    const bool is_usual = share >= 5e-5 && share < 100;
    phrase_append(&phrase, is_usual ? "%.2f%%" : "%.2g%%", 100 * share);
    return phrase;
}

static struct phrase reason_phrase(const struct layer_comparison *comparison, size_t number) {
    const struct layer *layer = &comparison->layers[number];
    const bool has_own = !isnan(layer->own.relative);
    struct phrase phrase = {""};
    if (layer->fault == FAULT_WEIGHT_SCALE) {
        phrase_append(&phrase, "its weights' scale is %.3g times what its bias implies",
                      layer->scale_factor);
    } else if (layer->fault == FAULT_OUTPUT_SCALE) {
        phrase_append(&phrase, "its output's scale is %.3g times what the next layer expects",
                      layer->scale_factor);
    } else {
        phrase_append(&phrase, "its %s error is %s, and the tolerance %g%%",
                      has_own ? "own" : "accumulated",
                      percent_phrase((has_own ? layer->own : layer->accumulated).relative).text,
                      100 * comparison->tolerance);
    }
    if (layer->saturated > 0) {
        phrase_append(&phrase, "; %s of its values are saturated",
                      percent_phrase(layer->saturated).text);
    }
    return phrase;
}

static void print_row(const struct layer_comparison *comparison, size_t number) {
    const struct layer *layer = &comparison->layers[number];
    const struct record *record = layer_record(comparison, number, CANDIDATE);
    char name[NAME_BYTES];
    copy_printable(name, sizeof(name), record->tensor.name);
    struct phrase node = {""};
    if (record->node != TARSIA_NONE) {
        phrase_append(&node, "%d", (int)record->node);
    }
    const char *mark = number == comparison->first_wrong ? ">" : "!";
    printf("%s%5s  %-18s %-14s %11s %10s %10s  %s%s\n", layer->fault == FAULT_NONE ? " " : mark,
           node.text, printable(record->operator_name).text,
           shape_phrase(&record->tensor.shape, 0).text,
           percent_phrase(layer->accumulated.relative).text,
           percent_phrase(layer->own.relative).text, percent_phrase(layer->saturated).text, name,
           layer->is_paired_by_name ? "" : " (by position)");
}

static void print_all_clear(const struct layer_comparison *comparison) {
    printf("\nNo layer goes wrong, by a tolerance of %g%%.", 100 * comparison->tolerance);
    const struct record *worst = NULL;
    double largest = 0;
    for (size_t layer = 0; layer < comparison->sides[CANDIDATE].recording.count; layer++) {
        const struct record *record = layer_record(comparison, layer, CANDIDATE);
        if (record != NULL && comparison->layers[layer].own.relative > largest) {
            largest = comparison->layers[layer].own.relative;
            worst = record;
        }
    }
    if (worst != NULL && worst->node != TARSIA_NONE) {
        printf(" Node %d has the largest own error, %s.", (int)worst->node,
               percent_phrase(largest).text);
    }
    putchar('\n');
    for (size_t layer = 0; layer < comparison->sides[CANDIDATE].recording.count; layer++) {
        const struct record *record = layer_record(comparison, layer, CANDIDATE);
        const double error = comparison->layers[layer].accumulated.relative;
        if (record != NULL && record->is_output && error > comparison->tolerance) {
            printf("But small errors add up to %s in output '%s'.\n", percent_phrase(error).text,
                   printable(record->tensor.name).text);
        }
    }
}

void print_comparison(const struct layer_comparison *comparison) {
    const size_t pair_count = count_pairs(comparison);
    for (size_t index = 0; index < SIDES; index++) {
        const struct side *side = &comparison->sides[index];
        printf("%c  %s, %s %s: %zu of %zu tensors are paired\n", index == BASELINE ? 'A' : 'B',
               printable(side->arguments.model).text, side->is_dump ? "a" : "on",
               side->is_dump ? "dump" : printable(backends_of(side)).text, pair_count,
               side->recording.count);
    }
    printf("\n %5s  %-18s %-14s %11s %10s %10s  %s\n", "node", "operator", "shape", "accumulated",
           "own", "saturated", "tensor of B");
    for (size_t layer = 0; layer < comparison->sides[CANDIDATE].recording.count; layer++) {
        if (layer_record(comparison, layer, CANDIDATE) != NULL) {
            print_row(comparison, layer);
        }
    }
    if (comparison->first_wrong == NO_RECORD) {
        print_all_clear(comparison);
        return;
    }
    const struct record *record = layer_record(comparison, comparison->first_wrong, CANDIDATE);
    printf("\nThe first layer that goes wrong is ");
    if (record->node != TARSIA_NONE) {
        printf("node %d, ", (int)record->node);
    }
    printf("%s '%s':\n%s.\n", printable(record->operator_name).text,
           printable(record->tensor.name).text,
           reason_phrase(comparison, comparison->first_wrong).text);
}

static void write_layer(struct json *json, const char *key,
                        const struct layer_comparison *comparison, size_t number) {
    const struct layer *layer = &comparison->layers[number];
    const struct record *record = layer_record(comparison, number, CANDIDATE);
    const struct record *partner = layer_record(comparison, number, BASELINE);
    json_begin_object(json, key);
    json_index(json, "node", record->node);
    json_string(json, "operator", record->operator_name);
    json_tensor_members(json, &record->tensor);
    json_index(json, "a_node", partner->node);
    json_string(json, "a_name", partner->tensor.name);
    json_string(json, "paired_by", layer->is_paired_by_name ? "name" : "position");
    json_real(json, "accumulated_error", layer->accumulated.relative);
    json_real(json, "max_error", layer->accumulated.largest);
    json_real(json, "own_error", layer->own.relative);
    json_real(json, "saturated", layer->saturated);
    json_string(json, "fault",
                layer->fault == FAULT_NONE ? NULL : reason_phrase(comparison, number).text);
    json_end_object(json);
}

void print_comparison_json(const struct layer_comparison *comparison) {
    struct json json = {.stream = stdout};
    json_begin_object(&json, NULL);
    for (size_t index = 0; index < SIDES; index++) {
        const struct side *side = &comparison->sides[index];
        json_begin_object(&json, index == BASELINE ? "a" : "b");
        json_string(&json, "path", side->arguments.model);
        json_string(&json, "backend", side->is_dump ? NULL : backends_of(side));
        json_count(&json, "tensors", side->recording.count);
        json_end_object(&json);
    }
    json_real(&json, "tolerance", comparison->tolerance);
    json_begin_array(&json, "layers");
    for (size_t layer = 0; layer < comparison->sides[CANDIDATE].recording.count; layer++) {
        if (layer_record(comparison, layer, CANDIDATE) != NULL) {
            write_layer(&json, NULL, comparison, layer);
        }
    }
    json_end_array(&json);
    if (comparison->first_wrong == NO_RECORD) {
        json_string(&json, "first_wrong", NULL);
    } else {
        write_layer(&json, "first_wrong", comparison, comparison->first_wrong);
    }
    json_notes(&json);
    json_end_object(&json);
}
