#include "commands/run/outputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/elements.h"
#include "data/npy.h"

enum {
    // Enough for a small output to be read whole, such as the scores of ten digits.
    SHOWN_VALUES = 12
};

// Of an output's real values. NaNs are counted and otherwise left out.
struct summary {
    size_t count;
    size_t nan_count;
    double minimum;
    double maximum;
    double mean;
    size_t argmax;
};

static struct summary summarize(const tarsia_tensor *tensor, const void *data) {
    struct summary summary = {
        .count = tarsia_shape_elements(&tensor->shape), .minimum = NAN, .maximum = NAN};
    double sum = 0;
    for (size_t index = 0; index < summary.count; index++) {
        const double value = element_real(tensor, data, index);
        if (isnan(value)) {
            summary.nan_count++;
            continue;
        }
        if (isnan(summary.maximum) || value > summary.maximum) {
            summary.maximum = value;
            summary.argmax = index;
        }
        summary.minimum = fmin(summary.minimum, value);
        sum += value;
    }
    const size_t numbers = summary.count - summary.nan_count;
    summary.mean = numbers == 0 ? NAN : sum / (double)numbers;
    return summary;
}

// ---- Text ----

static void print_summary(const tarsia_tensor *tensor, const void *data) {
    const struct summary summary = summarize(tensor, data);
    if (summary.count == 0) {
        return;
    }
    printf(" ");
    for (size_t index = 0; index < summary.count && index < SHOWN_VALUES; index++) {
        if (is_complex_type(tensor->type)) {
            printf(" %.4g%+.4gi", element_part(tensor->type, data, index, 0),
                   element_part(tensor->type, data, index, 1));
            continue;
        }
        printf(is_float_type(tensor->type) || tensor->quantization.count > 0 ? " %.4g" : " %.0f",
               element_real(tensor, data, index));
    }
    printf("%s\n", summary.count > SHOWN_VALUES ? " ..." : "");
    if (summary.count > 1) {
        printf("  %smin %.6g, mean %.6g, max %.6g at index %zu",
               is_complex_type(tensor->type) ? "magnitudes: " : "", summary.minimum, summary.mean,
               summary.maximum, summary.argmax);
        printf(summary.nan_count > 0 ? ", %zu NaN\n" : "\n", summary.nan_count);
    }
}

void print_ranking(const struct ranking *ranking) {
    for (size_t place = 0; place < ranking->count; place++) {
        const struct ranked_class *ranked = &ranking->classes[place];
        if (ranking->is_share) {
            printf("%7.1f%%", 100 * ranked->score);
        } else {
            printf("%8.4f", ranked->score);
        }
        printf("  %s\n", class_phrase(ranked, true).text);
    }
}

void print_outputs(const struct runner *runner, const struct rankings *rankings) {
    for (size_t index = 0; index < rankings->count; index++) {
        const tarsia_tensor *tensor = tarsia_session_output(runner->session, index);
        const struct ranking *ranking = &rankings->outputs[index];
        // A classifier's answer needs no heading.
        if (rankings->count > 1 || ranking->count == 0 || ranking->is_share) {
            printf("output %zu '%s': %s%s\n", index, printable(tensor->name).text,
                   tensor_phrase(tensor).text,
                   ranking->is_share ? ", by each class's share of the positions" : "");
        }
        if (ranking->count > 0) {
            print_ranking(ranking);
        } else {
            print_summary(tensor, tarsia_session_output_data(runner->session, index));
        }
    }
}

struct phrase outputs_phrase(const struct runner *runner) {
    struct phrase phrase = {""};
    for (size_t index = 0; index < tarsia_program_output_count(runner->program); index++) {
        const struct summary summary =
            summarize(tarsia_session_output(runner->session, index),
                      tarsia_session_output_data(runner->session, index));
        phrase_append(&phrase, "%s", index == 0 ? "" : "; ");
        if (summary.count == 1) {
            phrase_append(&phrase, "%.4g", summary.mean);
        } else {
            phrase_append(&phrase, "min %.4g, mean %.4g, max %.4g", summary.minimum, summary.mean,
                          summary.maximum);
        }
    }
    return phrase;
}

// ---- JSON ----

void json_ranking(struct json *json, const char *key, const struct ranking *ranking) {
    json_begin_array(json, key);
    for (size_t place = 0; place < ranking->count; place++) {
        json_begin_object(json, NULL);
        json_class_members(json, &ranking->classes[place], ranking->is_share ? "share" : "score");
        json_end_object(json);
    }
    json_end_array(json);
}

void json_outputs(struct json *json, const struct runner *runner, const struct rankings *rankings) {
    json_begin_array(json, "outputs");
    for (size_t index = 0; index < rankings->count; index++) {
        const tarsia_tensor *tensor = tarsia_session_output(runner->session, index);
        const struct summary summary =
            summarize(tensor, tarsia_session_output_data(runner->session, index));
        json_begin_object(json, NULL);
        json_tensor_members(json, tensor);
        json_real(json, "min", summary.minimum);
        json_real(json, "mean", summary.mean);
        json_real(json, "max", summary.maximum);
        json_count(json, "nan_count", summary.nan_count);
        if (rankings->outputs[index].count > 0) {
            json_ranking(json, "top", &rankings->outputs[index]);
        }
        json_end_object(json);
    }
    json_end_array(json);
}

// ---- Files ----

static bool write_output(FILE *stream, size_t index, const void *context) {
    const struct runner *runner = context;
    npy_write(stream, tarsia_session_output(runner->session, index),
              tarsia_session_output_data(runner->session, index));
    return true;
}

bool write_numbered_arrays(const char *folder, size_t count, content_writer write,
                           const void *context) {
    const size_t path_bytes = strlen(folder) + sizeof("/18446744073709551615.npy");
    char *text = allocate(count, path_bytes);
    const char **paths = allocate(count, sizeof(*paths));
    for (size_t index = 0; index < count; index++) {
        snprintf(text + index * path_bytes, path_bytes, "%s/%zu.npy", folder, index);
        paths[index] = text + index * path_bytes;
    }
    const bool done = make_folder(folder) && write_files(paths, count, write, context);
    free(paths);
    free(text);
    return done;
}

bool save_outputs(const struct runner *runner, const char *folder) {
    return write_numbered_arrays(folder, tarsia_program_output_count(runner->program), write_output,
                                 runner);
}
