// tarsia compare: opens both sides, and runs them on the same values.
#include "commands/compare/compare.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "commands/commands.h"
#include "common/allocation.h"
#include "common/elements.h"
#include "data/arrays.h"
#include "model/inputs.h"

// For a layer's own error. The first leaves room for float16, and the second for 8-bit weights.
static const double float_tolerance = 0.01;
static const double quantized_tolerance = 0.2;

static bool open_side(const struct arguments *arguments, size_t index, struct side *side) {
    const bool has_two = arguments->second_model != NULL;
    side->arguments = *arguments;
    side->arguments.keeps_tensors = true;
    side->arguments.shape_count = 0;
    side->arguments.tuning.weight_file = NULL;
    if (index == CANDIDATE && has_two) {
        side->arguments.model = arguments->second_model;
    }
    if (index == BASELINE && (!has_two || arguments->against != NULL)) {
        side->arguments.backends = arguments->against != NULL ? arguments->against : "reference";
        side->arguments.placement = (struct placement_arguments){0};
    }
    side->is_dump = is_dump(side->arguments.model);
    if (side->is_dump) {
        return (has_two || FAIL("%s: expected a model or another dump to compare it with",
                                arguments->model)) &&
               read_dump(side->arguments.model, &side->recording);
    }
    return runner_open_model(&side->arguments, &side->runner);
}

// The models may name an input differently. The other then takes its shape from the values.
static bool apply_shape(const struct shape_argument *argument, struct side *sides) {
    bool is_used = false;
    for (struct side *side = sides; side < sides + SIDES; side++) {
        struct entry *entry = &side->runner.entry;
        size_t index = entry->input_count == 1 ? 0 : NO_INPUT;
        if (argument->name_length > 0) {
            index = entry_find_input(entry, argument->text, argument->name_length);
        }
        if (index != NO_INPUT && !entry_has_shape(entry, index)) {
            entry_set_shape(entry, index, &argument->shape);
            is_used = true;
        }
    }
    return is_used ||
           FAIL("--shape: expected NAME=SHAPE, once for an input of either model, found '%s'",
                argument->text);
}

static void close_side(struct side *side) {
    free(side->partners);
    recording_release(&side->recording);
    runner_close(&side->runner);
}

static bool run_side(struct side *side) {
    double milliseconds = 0;
    if (!runner_run(&side->runner, &milliseconds)) {
        return false;
    }
    side->recording = record_run(&side->runner);
    return true;
}

// ---- The side that reads the files ----

// Gives an array's type and shape, if the file can be read twice. Any other stays opaque.
static bool peek_array(const char *text, struct npy_array *array) {
    struct stat status;
    const char *equals = strchr(text, '=');
    const char *path = equals == NULL || stat(text, &status) == 0 ? text : equals + 1;
    struct contents file = {0};
    *array = (struct npy_array){0};
    const bool done =
        stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (read_file(path, &file) && (!starts_with(&file, NPY_MAGIC) || npy_parse(&file, array)));
    array->data = NULL;
    free(file.bytes);
    return done;
}

// How well an array suits the input that it suits best, from worst to best.
enum fit {
    FITS_NO_INPUT,
    FITS_IF_CONVERTED,
    FITS_AS_IT_IS,
};

static enum fit fit_of(const struct entry *entry, const struct npy_array *array) {
    enum fit best = FITS_NO_INPUT;
    for (size_t index = 0; best != FITS_AS_IT_IS && index < entry->input_count; index++) {
        const tarsia_tensor *input = entry_input(entry, index);
        if (array_suits(array, input, input->dynamic_axes)) {
            const bool is_exact =
                input->type == array->type && input->shape.rank == array->shape.rank;
            best = is_exact ? FITS_AS_IT_IS : FITS_IF_CONVERTED;
        }
    }
    return best;
}

static bool has_input_named(const struct entry *entry, const char *text) {
    const char *equals = strchr(text, '=');
    return equals != NULL && entry_find_input(entry, text, (size_t)(equals - text)) != NO_INPUT;
}

static bool has_quantized_input(const struct entry *entry) {
    return entry->input_count > 0 && entry_input(entry, 0)->quantization.count > 0;
}

// Files go to the model whose input they name, or an array fits. Anything else goes to a quantised
// input, whose range tells how pixels are to be normalised.
static bool choose_leader(const struct side *sides, size_t *leader) {
    const struct arguments *arguments = &sides[BASELINE].arguments;
    if (sides[BASELINE].is_dump || sides[CANDIDATE].is_dump) {
        *leader = sides[BASELINE].is_dump == (arguments->input_count == 0) ? BASELINE : CANDIDATE;
        return true;
    }
    const struct entry *first = &sides[BASELINE].runner.entry;
    const struct entry *second = &sides[CANDIDATE].runner.entry;
    *leader = has_quantized_input(second) && !has_quantized_input(first) ? CANDIDATE : BASELINE;
    for (size_t index = 0; index < arguments->input_count; index++) {
        const char *text = arguments->inputs[index];
        if (has_input_named(first, text) != has_input_named(second, text)) {
            *leader = has_input_named(first, text) ? BASELINE : CANDIDATE;
            break;
        }
        struct npy_array array = {0};
        if (!peek_array(text, &array)) {
            return false;
        }
        if (fit_of(first, &array) != fit_of(second, &array)) {
            *leader = fit_of(first, &array) > fit_of(second, &array) ? BASELINE : CANDIDATE;
            break;
        }
    }
    return true;
}

static bool run_leader(struct side *side) {
    struct entry *entry = &side->runner.entry;
    if (!entry_check_inputs_given(entry)) {
        return false;
    }
    struct input *inputs = allocate(entry->input_count, sizeof(*inputs));
    const bool done = inputs_read(entry, inputs) && runner_compile(&side->runner, false) &&
                      inputs_fill(entry, inputs, side->runner.session);
    inputs_release(inputs, entry->input_count);
    return done && run_side(side);
}

// ---- The side that takes its values ----

// The leader's tensor of the same name, or else its input of the same number.
static const tarsia_tensor *source_of(const struct recording *leader, const struct entry *entry,
                                      size_t index) {
    for (const struct record *record = leader->records; record < leader->records + leader->count;
         record++) {
        if (record->tensor.name[0] != '\0' && record->node == TARSIA_NONE &&
            strcmp(record->tensor.name, entry_input(entry, index)->name) == 0) {
            return &record->tensor;
        }
    }
    return index < leader->count && is_input_record(&leader->records[index])
               ? &leader->records[index].tensor
               : NULL;
}

// Sizes a dynamic input as the source is, with its channels in the same place or at the other end.
static void take_shape(struct entry *entry, size_t index, const tarsia_shape *source) {
    const tarsia_tensor *input = entry_input(entry, index);
    const int32_t rank = input->shape.rank;
    if (input->dynamic_axes == 0 || entry_has_shape(entry, index) || source->rank != rank) {
        return;
    }
    const int32_t shifts[] = {0, 1, rank - 2};
    for (size_t way = 0; way < (rank < 3 ? 1 : COUNT_OF(shifts)); way++) {
        tarsia_shape shape = *source;
        bool fits = true;
        for (int32_t axis = 0; axis < rank; axis++) {
            const int32_t from = axis == 0 ? 0 : 1 + (axis - 1 + shifts[way]) % (rank - 1);
            shape.dimensions[axis] = source->dimensions[from];
            fits = fits && (is_dynamic(input->dynamic_axes, axis) ||
                            input->shape.dimensions[axis] == shape.dimensions[axis]);
        }
        if (fits) {
            entry_set_shape(entry, index, &shape);
            return;
        }
    }
}

static bool run_follower(struct side *side, const struct side *leader) {
    struct entry *entry = &side->runner.entry;
    for (size_t index = 0; index < entry->input_count; index++) {
        const tarsia_tensor *source = source_of(&leader->recording, entry, index);
        if (source == NULL) {
            return FAIL("%s: expected the inputs of %s (%s), found none for '%s'",
                        leader->arguments.model, side->arguments.model,
                        entry_inputs_phrase(entry).text, entry_input(entry, index)->name);
        }
        take_shape(entry, index, &source->shape);
    }
    if (!runner_compile(&side->runner, false)) {
        return false;
    }
    for (size_t index = 0; index < entry->input_count; index++) {
        const tarsia_tensor *source = source_of(&leader->recording, entry, index);
        const tarsia_tensor *input = tarsia_program_input(side->runner.program, index);
        struct turn turns[MOST_TURNS];
        if (find_turns(&source->shape, &input->shape, turns) == 0) {
            return FAIL("%s: expected input '%s' to be %s as in %s, found %s",
                        side->arguments.model, input->name, shape_phrase(&source->shape, 0).text,
                        leader->arguments.model, shape_phrase(&input->shape, 0).text);
        }
        convert_values(source, turns[0], input,
                       tarsia_session_input_data(side->runner.session, index));
    }
    return run_side(side);
}

// ---- The command ----

static bool has_quantized_results(const struct side *side) {
    for (size_t number = 0; number < side->recording.count; number++) {
        if (side->recording.records[number].tensor.quantization.count > 0) {
            return true;
        }
    }
    return false;
}

static bool has_quantized_weights(const struct side *side) {
    const tarsia_tensor *tensor = NULL;
    for (int32_t id = 0;
         !side->is_dump && (tensor = tarsia_graph_tensor(side->recording.graph, id)) != NULL;
         id++) {
        if (tensor->data != NULL && (tensor->quantization.count > 0 || tensor->blocks.size > 0 ||
                                     tensor->type == TARSIA_INT8)) {
            return true;
        }
    }
    return false;
}

static double choose_tolerance(const struct side *sides) {
    if (sides[BASELINE].arguments.tolerance > 0) {
        return sides[BASELINE].arguments.tolerance;
    }
    bool is_quantized = false;
    for (size_t index = 0; index < SIDES; index++) {
        is_quantized |=
            has_quantized_results(&sides[index]) || has_quantized_weights(&sides[index]);
    }
    return is_quantized ? quantized_tolerance : float_tolerance;
}

// A float model takes the other's values exactly, so the inputs are truly the same.
static size_t choose_replayed(const struct side *sides) {
    if (sides[BASELINE].is_dump) {
        return sides[CANDIDATE].is_dump ? SIDES : CANDIDATE;
    }
    const bool prefers_second = !sides[CANDIDATE].is_dump &&
                                has_quantized_results(&sides[BASELINE]) &&
                                !has_quantized_results(&sides[CANDIDATE]);
    return prefers_second ? CANDIDATE : BASELINE;
}

static bool run_sides(const struct arguments *arguments, struct side *sides) {
    for (size_t index = 0; index < arguments->shape_count; index++) {
        if (!apply_shape(&arguments->shapes[index], sides)) {
            return false;
        }
    }
    if (sides[BASELINE].is_dump && sides[CANDIDATE].is_dump && arguments->input_count > 0) {
        note("-i is not used: both sides are dumps, so nothing is run");
    }
    size_t leader = BASELINE;
    return choose_leader(sides, &leader) && (sides[leader].is_dump || run_leader(&sides[leader])) &&
           (sides[!leader].is_dump || run_follower(&sides[!leader], &sides[leader]));
}

// Inputs always pair, and say nothing about the models.
static bool check_pairs(const struct layer_comparison *comparison) {
    const struct side *sides = comparison->sides;
    bool has_layer = false;
    for (size_t layer = 0; layer < sides[CANDIDATE].recording.count; layer++) {
        const struct record *record = &sides[CANDIDATE].recording.records[layer];
        const bool is_paired = sides[CANDIDATE].partners[layer] != NO_RECORD;
        has_layer |= is_paired && (!is_input_record(record) || record->is_output);
        if (!is_paired && record->is_output) {
            note("output '%s', %s, has no partner in %s", record->tensor.name,
                 tensor_phrase(&record->tensor).text, sides[BASELINE].arguments.model);
        }
    }
    return has_layer || FAIL("expected layers of the same shape and name or position in %s and %s, "
                             "found none",
                             sides[BASELINE].arguments.model, sides[CANDIDATE].arguments.model);
}

bool command_compare(const struct arguments *arguments) {
    struct layer_comparison comparison = {0};
    struct side *sides = comparison.sides;
    bool done = open_side(arguments, BASELINE, &sides[BASELINE]) &&
                open_side(arguments, CANDIDATE, &sides[CANDIDATE]) && run_sides(arguments, sides);
    if (done) {
        comparison.tolerance = choose_tolerance(sides);
        comparison.replayed = choose_replayed(sides);
        pair_records(&comparison);
        done = check_pairs(&comparison);
    }
    if (done) {
        judge_layers(&comparison);
        (arguments->json ? print_comparison_json : print_comparison)(&comparison);
    }
    free(comparison.layers);
    close_side(&sides[BASELINE]);
    close_side(&sides[CANDIDATE]);
    return done;
}
