// tarsia quantize
//
// The new model is opened and run before its file is written.
#include "commands/quantize/quantize.h"

#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "common/allocation.h"
#include "common/progress.h"
#include "common/writing.h"
#include "options/memory_limit.h"

enum {
    // Ranges change little after a few hundred samples, but for outliers, which widen them.
    DEFAULT_SAMPLES = 500,
    // Fewer runs than this seldom meet the extremes.
    FEW_RUNS = 10,
};

// An error of this share of an output leaves little of it.
static const double large_error = 0.3;

// ---- Opening ----

static bool check_written_file(const struct quantizing *quantizing, const char *path) {
    const struct arguments *arguments = quantizing->arguments;
    if (path == NULL) {
        return true;
    }
    const bool is_read = is_same_place(path, arguments->model) ||
                         (arguments->labels != NULL && is_same_place(path, arguments->labels)) ||
                         dataset_reads(&quantizing->calibration.data, path) ||
                         dataset_reads(&quantizing->validation.data, path);
    return is_read ? FAIL("cannot write %s: it is one of the files being read", path)
                   : check_writable(path);
}

static bool check_written_files(const struct quantizing *quantizing) {
    const struct quantize_arguments *quantize = &quantizing->arguments->quantize;
    const char *output = quantizing->arguments->output_file;
    const char *const ranges[] = {quantize->ranges, quantize->saved_ranges};
    for (size_t index = 0; output != NULL && index < COUNT_OF(ranges); index++) {
        if (ranges[index] != NULL && is_same_place(output, ranges[index])) {
            return FAIL("cannot write %s: it is the file of ranges", output);
        }
    }
    return check_written_file(quantizing, output) &&
           check_written_file(quantizing, quantize->saved_ranges);
}

static bool open_ranges(struct quantizing *quantizing) {
    const char *path = quantizing->arguments->quantize.ranges;
    tarsia_error error;
    return !needs_ranges(quantizing->arguments) ||
           (succeeded(tarsia_ranges_create(quantizing->entry.model, &quantizing->ranges, &error),
                      &error) &&
            (path == NULL ||
             succeeded(tarsia_ranges_load(quantizing->ranges, path, &error), &error)));
}

static bool open_session(struct quantizing *quantizing) {
    const struct arguments *arguments = quantizing->arguments;
    tarsia_options options = entry_options(&quantizing->entry);
    if (quantizing->ranges != NULL) {
        options.kept_tensors =
            tarsia_ranges_tensors(quantizing->ranges, quantizing->entry.subgraph);
    }
    tarsia_error error;
    if (!succeeded(
            tarsia_session_create(quantizing->entry.model, &options, &quantizing->session, &error),
            &error)) {
        return false;
    }
    const tarsia_program *program = tarsia_session_program(quantizing->session);
    const int32_t limit =
        arguments->is_given[KEY_SAMPLES] ? arguments->quantize.samples : DEFAULT_SAMPLES;
    return feed_bind(&quantizing->calibration, program, (size_t)limit) &&
           feed_bind(&quantizing->validation, program, SIZE_MAX);
}

static bool quantizing_open(struct quantizing *quantizing) {
    const struct train_arguments *data = &quantizing->arguments->train;
    return entry_open(quantizing->arguments, &quantizing->entry) && open_ranges(quantizing) &&
           feed_open(&quantizing->entry, &data->data, &quantizing->calibration) &&
           feed_open(&quantizing->entry, &data->validation, &quantizing->validation) &&
           check_written_files(quantizing) && open_session(quantizing);
}

static void quantizing_close(struct quantizing *quantizing) {
    tarsia_session_destroy(quantizing->quantized);
    tarsia_model_close(quantizing->model);
    tarsia_session_destroy(quantizing->session);
    tarsia_ranges_destroy(quantizing->ranges);
    feed_close(&quantizing->calibration);
    feed_close(&quantizing->validation);
    free(quantizing->bytes);
    free(quantizing->float_nodes);
    free(quantizing->comparison.outputs);
    entry_close(&quantizing->entry);
}

// ---- Calibrating ----

static bool calibrate(const struct quantizing *quantizing) {
    const struct feed *feed = &quantizing->calibration;
    struct progress progress = progress_make();
    tarsia_error error;
    bool done = true;
    for (size_t run = 0; done && run < feed_run_count(feed); run++) {
        progress_show(&progress, "calibrating", (double)run / (double)feed_run_count(feed), "");
        done = feed_fill(feed, run, quantizing->session) &&
               feed_run(feed, run, quantizing->session) &&
               succeeded(tarsia_ranges_record(quantizing->ranges, quantizing->session, &error),
                         &error);
    }
    clear_status_line();
    if (tarsia_ranges_run_count(quantizing->ranges) < FEW_RUNS) {
        note("so few samples may miss the extremes, which will then be clipped; a hundred or more "
             "are usual");
    }
    return done;
}

// ---- The new model ----

static bool append_bytes(void *context, const char *bytes, size_t size) {
    struct quantizing *quantizing = context;
    if (size > quantizing->capacity - quantizing->size) {
        quantizing->capacity = quantizing->size + quantizing->size / 2 + size;
        quantizing->bytes = reallocate(quantizing->bytes, quantizing->capacity, 1);
    }
    if (size != 0) {
        memcpy(quantizing->bytes + quantizing->size, bytes, size);
    }
    quantizing->size += size;
    return true;
}

static void add_float_node(void *context, size_t subgraph, int32_t node, const char *reason) {
    struct quantizing *quantizing = context;
    quantizing->float_nodes =
        make_room(quantizing->float_nodes, quantizing->float_node_count,
                  &quantizing->float_node_capacity, sizeof(*quantizing->float_nodes));
    quantizing->float_nodes[quantizing->float_node_count++] =
        (struct float_node){subgraph, node, reason};
}

static bool make_model(struct quantizing *quantizing) {
    tarsia_quantize_options options = quantize_options(quantizing->arguments);
    options.stays_float = add_float_node;
    options.context = quantizing;
    tarsia_error error;
    if (!succeeded(tarsia_quantize(quantizing->entry.model, quantizing->ranges, &options,
                                   append_bytes, quantizing, &quantizing->summary, &error),
                   &error)) {
        return false;
    }
    size_t float_bytes = 0;
    tarsia_model_bytes(quantizing->entry.model, &float_bytes);
    if (quantizing->size > float_bytes) {
        note("the file has grown, as it does if the weights are few, sparse or integers already, "
             "or are shared with nodes that stay float");
    }
    const tarsia_options running = entry_options(&quantizing->entry);
    const tarsia_model_options opening = model_options(quantizing->entry.arguments);
    return (tarsia_model_open_buffer(quantizing->bytes, quantizing->size, &opening,
                                     &quantizing->model, &error) == TARSIA_OK &&
            tarsia_session_create(quantizing->model, &running, &quantizing->quantized, &error) ==
                TARSIA_OK) ||
           FAIL("the quantised model does not run, and may need --keep-float: %s", error.message);
}

static bool measure_model(struct quantizing *quantizing) {
    const struct feed *feed =
        quantizing->validation.count != 0 ? &quantizing->validation : &quantizing->calibration;
    if (feed->count == 0) {
        return true;
    }
    const bool done = compare_models(quantizing, feed);
    const tarsia_program *program = tarsia_session_program(quantizing->session);
    for (size_t index = 0; done && index < tarsia_program_output_count(program); index++) {
        if (relative_error(&quantizing->comparison.outputs[index]) > large_error) {
            note("output '%s' is far from the float model's. Check that the samples are typical "
                 "and normalised as in use, or try a wider --type, or --keep-float",
                 printable(tarsia_program_output(program, index)->name).text);
            break;
        }
    }
    return done;
}

static bool write_bytes(FILE *stream, size_t index, const void *context) {
    (void)index;
    const struct quantizing *quantizing = context;
    fwrite(quantizing->bytes, 1, quantizing->size, stream);
    return true;
}

static bool quantize(struct quantizing *quantizing) {
    const struct arguments *arguments = quantizing->arguments;
    const char *saved_ranges = arguments->quantize.saved_ranges;
    const bool writes_model = arguments->output_file != NULL;
    tarsia_error error;
    return (quantizing->ranges == NULL || calibrate(quantizing)) &&
           (!writes_model || (make_model(quantizing) && measure_model(quantizing))) &&
           (saved_ranges == NULL ||
            succeeded(tarsia_ranges_save(quantizing->ranges, saved_ranges, &error), &error)) &&
           (!writes_model || write_files(&arguments->output_file, 1, write_bytes, quantizing));
}

bool command_quantize(const struct arguments *arguments) {
    struct quantizing quantizing = {.arguments = arguments};
    const bool done = quantizing_open(&quantizing) && quantize(&quantizing);
    if (done && arguments->json) {
        print_quantizing_json(&quantizing);
    } else if (done) {
        print_quantizing(&quantizing);
    }
    quantizing_close(&quantizing);
    return done;
}
