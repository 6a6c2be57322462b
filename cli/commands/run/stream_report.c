// Shows each frame's outputs as it comes, and stacks them for -o.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "commands/run/outputs.h"
#include "commands/run/stream.h"
#include "common/allocation.h"
#include "common/elements.h"
#include "data/npy.h"
#include "model/overview.h"

enum {
    // A line of text has all values of an output up to this size, and else the largest.
    SHOWN_VALUES = 12
};

static size_t output_count(const struct stream_report *report) {
    return tarsia_program_output_count(report->runner->program);
}

static tarsia_tensor output_of(const struct stream_report *report, size_t index) {
    tarsia_tensor tensor = *tarsia_session_output(report->runner->session, index);
    tensor.data = tarsia_session_output_data(report->runner->session, index);
    return tensor;
}

// ---- Showing ----

static void print_output(const tarsia_tensor *tensor, const struct ranking *ranking) {
    const size_t count = tarsia_shape_elements(&tensor->shape);
    if (ranking->count > 0 && ranking->classes[0].label != NULL) {
        printf(" %.4f  %s (%zu)", ranking->classes[0].score,
               printable(ranking->classes[0].label).text, ranking->classes[0].number);
    } else if (count > SHOWN_VALUES) {
        const size_t best = element_find_largest(tensor, tensor->data, 0, count);
        printf(" max %.6g at index %zu", element_real(tensor, tensor->data, best), best);
    } else {
        const bool is_real = is_float_type(tensor->type) || tensor->quantization.count > 0;
        for (size_t index = 0; index < count; index++) {
            printf(is_real ? " %.4g" : " %.0f", element_real(tensor, tensor->data, index));
        }
    }
}

static void print_frame(const struct stream_report *report) {
    printf("%6zu", report->frame_count);
    if (report->seconds_apart > 0) {
        printf(" %9.3f s", (double)report->frame_count * report->seconds_apart);
    }
    const char *separator = " ";
    for (size_t index = 0; index < output_count(report); index++) {
        const tarsia_tensor tensor = output_of(report, index);
        if (!report->is_carried[index]) {
            fputs(separator, stdout);
            print_output(&tensor, &report->rankings.outputs[index]);
            separator = "  |";
        }
    }
    putchar('\n');
}

static void write_output(struct json *json, const tarsia_tensor *tensor,
                         const struct ranking *ranking) {
    json_begin_object(json, NULL);
    json_string(json, "name", tensor->name);
    json_begin_array(json, "values");
    for (size_t index = 0; index < tarsia_shape_elements(&tensor->shape); index++) {
        json_real(json, NULL, element_real(tensor, tensor->data, index));
    }
    json_end_array(json);
    if (ranking->count > 0) {
        json_ranking(json, "top", ranking);
    }
    json_end_object(json);
}

// Each frame is a whole line, so that a reader of lines need not wait for the next.
static void write_frame(struct stream_report *report) {
    struct json *json = &report->json;
    if (report->frame_count == 0) {
        json_begin_object(json, NULL);
        json_begin_array(json, "frames");
        putchar('\n');
    }
    json_begin_object(json, NULL);
    json_count(json, "frame", report->frame_count);
    if (report->seconds_apart > 0) {
        json_real(json, "seconds", (double)report->frame_count * report->seconds_apart);
    }
    json_begin_array(json, "outputs");
    for (size_t index = 0; index < output_count(report); index++) {
        const tarsia_tensor tensor = output_of(report, index);
        if (!report->is_carried[index]) {
            write_output(json, &tensor, &report->rankings.outputs[index]);
        }
    }
    json_end_array(json);
    json_end_object(json);
    putchar('\n');
}

static void print_end(struct stream_report *report, bool done) {
    const struct runner *runner = report->runner;
    const double run_ms = report->run_ms / (double)report->frame_count;
    if (runner->entry.arguments->json) {
        json_end_array(&report->json);
        json_bool(&report->json, "complete", done);
        json_real(&report->json, "load_ms", runner->load_ms);
        json_real(&report->json, "run_ms", run_ms);
        json_session_members(&report->json, runner);
        json_notes(&report->json);
        json_end_object(&report->json);
    } else if (done) {
        printf("\ntime    %.3f ms a frame for %zu frame%s, after %.2f ms to load (%s)\n", run_ms,
               report->frame_count, plural(report->frame_count), runner->load_ms,
               target_phrase(runner->program).text);
        printf("memory  %s\n", memory_phrase(runner).text);
    }
}

// ---- Saving ----

static bool stack_output(struct stream_report *report, size_t index) {
    struct stack *stack = &report->stacks[index];
    const tarsia_tensor tensor = output_of(report, index);
    const size_t bytes = tarsia_tensor_bytes(&tensor);
    if (report->frame_count == 0) {
        *stack = (struct stack){open_temporary(), tensor};
    }
    const struct phrase first = shape_phrase(&stack->tensor.shape, 0);
    const struct phrase shape = shape_phrase(&tensor.shape, 0);
    if (strcmp(first.text, shape.text) != 0) {
        return FAIL("cannot stack output '%s' for -o: expected %s in every frame, found %s in "
                    "frame %zu",
                    tensor.name, first.text, shape.text, report->frame_count);
    }
    return (stack->stream != NULL &&
            (bytes == 0 || fwrite(tensor.data, bytes, 1, stack->stream) == 1)) ||
           FAIL("cannot write a temporary file in %s: %s", temporary_folder(), strerror(errno));
}

static bool write_stack(FILE *stream, size_t index, const void *context) {
    const struct stream_report *report = context;
    const struct stack *stack = &report->stacks[index];
    npy_write_header(stream, &stack->tensor, &report->frame_count);
    bool done = fseek(stack->stream, 0, SEEK_SET) == 0;
    char block[BUFSIZ];
    while (done && feof(stack->stream) == 0) {
        fwrite(block, 1, fread(block, 1, sizeof(block), stack->stream), stream);
        done = ferror(stack->stream) == 0;
    }
    return done ||
           FAIL("cannot use a temporary file in %s: %s", temporary_folder(), strerror(errno));
}

// ---- The report ----

bool report_frame(struct stream_report *report) {
    const struct arguments *arguments = report->runner->entry.arguments;
    if (arguments->output_folder != NULL && report->stacks == NULL) {
        report->stacks = allocate(output_count(report), sizeof(*report->stacks));
    }
    if (report->frame_count == 0 && !rankings_open(report->runner, &report->rankings)) {
        return false;
    }
    const size_t note_count = count_notes();
    rank_outputs(report->runner, false, &report->rankings);
    if (report->frame_count > 0) {
        forget_notes_after(note_count);
    }
    bool done = true;
    for (size_t index = 0; done && report->stacks != NULL && index < output_count(report);
         index++) {
        done = stack_output(report, index);
    }
    if (done && arguments->json) {
        write_frame(report);
    } else if (done) {
        print_frame(report);
    }
    report->frame_count += done;
    return done &&
           (fflush(stdout) == 0 || FAIL("cannot write to standard output: %s", strerror(errno)));
}

bool finish_stream_report(struct stream_report *report, bool done) {
    done = done && (report->stacks == NULL ||
                    write_numbered_arrays(report->runner->entry.arguments->output_folder,
                                          output_count(report), write_stack, report));
    if (report->frame_count > 0) {
        print_end(report, done);
    }
    for (size_t index = 0; report->stacks != NULL && index < output_count(report); index++) {
        if (report->stacks[index].stream != NULL) {
            fclose(report->stacks[index].stream);
        }
    }
    free(report->stacks);
    rankings_release(&report->rankings);
    return done;
}
