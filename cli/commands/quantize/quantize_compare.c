// Measures how far the quantised model's outputs are from the float model's.
#include <math.h>
#include <stdlib.h>

#include "commands/quantize/quantize.h"
#include "common/allocation.h"
#include "common/elements.h"
#include "common/likeness.h"
#include "common/progress.h"

struct output {
    const tarsia_tensor *tensor;
    const void *data;
};

static struct output output_of(const tarsia_session *session, size_t index) {
    return (struct output){tarsia_session_output(session, index),
                           tarsia_session_output_data(session, index)};
}

static void copy_input(const struct quantizing *quantizing, size_t index) {
    tarsia_tensor from = *tarsia_program_input(tarsia_session_program(quantizing->session), index);
    from.data = tarsia_session_input_data(quantizing->session, index);
    convert_values(&from, NO_TURN,
                   tarsia_program_input(tarsia_session_program(quantizing->quantized), index),
                   tarsia_session_input_data(quantizing->quantized, index));
}

static size_t best_in_row(struct output output, size_t row, size_t length) {
    return element_find_largest(output.tensor, output.data, row * length, length);
}

static void add_difference(struct difference *difference, struct output exact,
                           struct output rounded) {
    const tarsia_shape *shape = &exact.tensor->shape;
    const size_t count = tarsia_shape_elements(shape);
    if (count != tarsia_shape_elements(&rounded.tensor->shape)) {
        difference->runs_with_other_shape++;
        return;
    }
    for (size_t index = 0; index < count; index++) {
        const double wanted = element_real(exact.tensor, exact.data, index);
        const double error = fabs(element_real(rounded.tensor, rounded.data, index) - wanted);
        if (isfinite(wanted)) {
            difference->largest = fmax(difference->largest, isnan(error) ? INFINITY : error);
            difference->squared_error += isnan(error) ? INFINITY : error * error;
            difference->squared_signal += wanted * wanted;
            difference->values++;
        }
    }
    const size_t length = shape->rank == 0 ? 1 : (size_t)shape->dimensions[shape->rank - 1];
    for (size_t row = 0; length > 1 && row < count / length; row++) {
        difference->rows++;
        difference->rows_with_same_best +=
            best_in_row(exact, row, length) == best_in_row(rounded, row, length);
    }
}

static bool add_accuracy(struct quantizing *quantizing, size_t run, int32_t *classes) {
    struct comparison *comparison = &quantizing->comparison;
    const struct feed *feed = comparison->feed;
    const struct output exact = output_of(quantizing->session, 0);
    const struct output rounded = output_of(quantizing->quantized, 0);
    for (size_t sample = 0; sample < feed->batch && run * feed->batch + sample < feed->count;
         sample++) {
        if (!feed_classes(feed, run * feed->batch + sample, classes)) {
            return false;
        }
        for (size_t position = 0; position < feed->data.positions; position++) {
            const size_t row = sample * feed->data.positions + position;
            const size_t wanted = (size_t)classes[position];
            comparison->predictions++;
            comparison->float_right += best_in_row(exact, row, feed->data.classes) == wanted;
            comparison->quantized_right += best_in_row(rounded, row, feed->data.classes) == wanted;
        }
    }
    return true;
}

static bool compare_run(struct quantizing *quantizing, size_t run, int32_t *classes) {
    const struct feed *feed = quantizing->comparison.feed;
    if (!feed_fill(feed, run, quantizing->session)) {
        return false;
    }
    for (size_t index = 0; index < quantizing->entry.input_count; index++) {
        copy_input(quantizing, index);
    }
    if (!feed_run(feed, run, quantizing->session) || !feed_run(feed, run, quantizing->quantized)) {
        return false;
    }
    for (size_t index = 0; index < tarsia_graph_outputs(quantizing->entry.graph).count; index++) {
        add_difference(&quantizing->comparison.outputs[index],
                       output_of(quantizing->session, index),
                       output_of(quantizing->quantized, index));
    }
    return !feed->has_targets || add_accuracy(quantizing, run, classes);
}

bool compare_models(struct quantizing *quantizing, const struct feed *feed) {
    quantizing->comparison = (struct comparison){
        .feed = feed,
        .outputs = allocate(tarsia_graph_outputs(quantizing->entry.graph).count,
                            sizeof(struct difference)),
    };
    int32_t *classes = allocate(feed->data.positions, sizeof(*classes));
    struct progress progress = progress_make();
    tarsia_error error;
    bool done = succeeded(tarsia_session_reset(quantizing->session, &error), &error);
    for (size_t run = 0; done && run < feed_run_count(feed); run++) {
        progress_show(&progress, "comparing", (double)run / (double)feed_run_count(feed), "");
        done = compare_run(quantizing, run, classes);
    }
    clear_status_line();
    free(classes);
    return done;
}

double relative_error(const struct difference *difference) {
    return difference->squared_signal > 0
               ? sqrt(difference->squared_error / difference->squared_signal)
               : NAN;
}
