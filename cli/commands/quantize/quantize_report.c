// What `tarsia quantize` says of the model that it has written.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "commands/quantize/quantize.h"
#include "common/json.h"

enum {
    // The JSON lists them all.
    MOST_NODES_SHOWN = 8
};

static size_t float_bytes(const struct quantizing *quantizing) {
    size_t bytes = 0;
    tarsia_model_bytes(quantizing->entry.model, &bytes);
    return bytes;
}

static uint64_t run_count(const struct quantizing *quantizing) {
    return quantizing->ranges != NULL ? tarsia_ranges_run_count(quantizing->ranges) : 0;
}

static const char *operator_of(const struct quantizing *quantizing, const struct float_node *node) {
    const tarsia_graph *root = tarsia_model_graph(quantizing->entry.model);
    return tarsia_graph_node(tarsia_graph_subgraph(root, node->subgraph), node->node)
        ->operator_name;
}

static double share(size_t part, size_t whole) {
    return whole != 0 ? (double)part / (double)whole : NAN;
}

static double rms_error(const struct difference *difference) {
    return sqrt(difference->squared_error / (double)difference->values);
}

// ---- For people ----

static bool are_alike(const struct quantizing *quantizing, const struct float_node *one,
                      const struct float_node *other) {
    return one->subgraph == other->subgraph && strcmp(one->reason, other->reason) == 0 &&
           strcmp(operator_of(quantizing, one), operator_of(quantizing, other)) == 0;
}

// One line for an operator and a reason, at the first node that has them.
static void print_float_nodes(const struct quantizing *quantizing, size_t first) {
    const struct float_node *nodes = quantizing->float_nodes;
    struct phrase numbers = {""};
    size_t count = 0;
    for (size_t index = 0; index < quantizing->float_node_count; index++) {
        if (!are_alike(quantizing, &nodes[first], &nodes[index])) {
            continue;
        }
        if (index < first) {
            return;
        }
        if (count++ < MOST_NODES_SHOWN) {
            phrase_append(&numbers, "%s%d", count == 1 ? "" : ", ", (int)nodes[index].node);
        }
    }
    if (count > MOST_NODES_SHOWN) {
        phrase_append(&numbers, " and %zu more", count - MOST_NODES_SHOWN);
    }
    if (nodes[first].subgraph != 0) {
        phrase_append(&numbers, " of subgraph %zu", nodes[first].subgraph);
    }
    printf("            %s (node%s %s): %s\n",
           printable(operator_of(quantizing, &nodes[first])).text, plural(count), numbers.text,
           nodes[first].reason);
}

static void print_port(const char *title, const tarsia_tensor *tensor) {
    printf("%-12s'%s' %s", title, printable(tensor->name).text, tensor_phrase(tensor).text);
    if (tensor->quantization.count == 1) {
        printf(", scale %g, zero point %d", tensor->quantization.scales[0],
               (int)tensor->quantization.zero_points[0]);
    }
    putchar('\n');
}

static void print_difference(const struct difference *difference) {
    if (difference->values != 0) {
        printf("            error %.3g at most, %.3g rms", difference->largest,
               rms_error(difference));
        if (!isnan(relative_error(difference))) {
            printf(" (%.3g%% of the output's)", 100 * relative_error(difference));
        }
        if (difference->rows != 0) {
            printf("; same top index in %.1f%%",
                   100 * share(difference->rows_with_same_best, difference->rows));
        }
        putchar('\n');
    }
    if (difference->runs_with_other_shape != 0) {
        printf("            another shape in %zu run%s\n", difference->runs_with_other_shape,
               plural(difference->runs_with_other_shape));
    }
}

static void print_comparison(const struct quantizing *quantizing) {
    const struct comparison *comparison = &quantizing->comparison;
    const size_t count = comparison->feed->count;
    printf("compared    with the float model on %zu %ssample%s\n", count,
           comparison->feed == &quantizing->validation ? "validation "
           : needs_ranges(quantizing->arguments)       ? "calibration "
                                                       : "",
           plural(count));
    if (comparison->predictions != 0) {
        printf("accuracy    %.2f%% in floats, %.2f%% quantised\n",
               100 * share(comparison->float_right, comparison->predictions),
               100 * share(comparison->quantized_right, comparison->predictions));
    }
}

void print_quantizing(const struct quantizing *quantizing) {
    const struct arguments *arguments = quantizing->arguments;
    const tarsia_quantize_summary *summary = &quantizing->summary;
    if (quantizing->ranges != NULL) {
        printf("ranges      of %" PRIu64 " run%s\n", run_count(quantizing),
               plural((size_t)run_count(quantizing)));
    }
    if (quantizing->quantized == NULL) {
        return;
    }
    printf("wrote       %s: %s, %s from %s\n", printable(arguments->output_file).text,
           quantize_kind_name(arguments->quantize.kind), bytes_phrase(quantizing->size).text,
           bytes_phrase(float_bytes(quantizing)).text);
    printf("nodes       %zu quantised, %zu left float, %zu conversion%s added\n",
           summary->quantized_nodes, summary->float_nodes, summary->conversions,
           plural(summary->conversions));
    for (size_t index = 0; index < quantizing->float_node_count; index++) {
        print_float_nodes(quantizing, index);
    }
    const tarsia_program *program = tarsia_session_program(quantizing->quantized);
    for (size_t index = 0; index < tarsia_program_input_count(program); index++) {
        print_port("input", tarsia_program_input(program, index));
    }
    for (size_t index = 0; index < tarsia_program_output_count(program); index++) {
        print_port("output", tarsia_program_output(program, index));
        if (quantizing->comparison.feed != NULL) {
            print_difference(&quantizing->comparison.outputs[index]);
        }
    }
    if (quantizing->comparison.feed != NULL) {
        print_comparison(quantizing);
    }
}

// ---- For scripts ----

static void json_float_nodes(struct json *json, const struct quantizing *quantizing) {
    json_begin_array(json, "float_nodes");
    for (size_t index = 0; index < quantizing->float_node_count; index++) {
        const struct float_node *node = &quantizing->float_nodes[index];
        json_begin_object(json, NULL);
        json_count(json, "subgraph", node->subgraph);
        json_integer(json, "node", node->node);
        json_string(json, "operator", operator_of(quantizing, node));
        json_string(json, "reason", node->reason);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_ports(struct json *json, const struct quantizing *quantizing) {
    const tarsia_program *program = tarsia_session_program(quantizing->quantized);
    json_begin_array(json, "inputs");
    for (size_t index = 0; index < tarsia_program_input_count(program); index++) {
        json_begin_object(json, NULL);
        json_tensor_members(json, tarsia_program_input(program, index));
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "outputs");
    for (size_t index = 0; index < tarsia_program_output_count(program); index++) {
        json_begin_object(json, NULL);
        json_tensor_members(json, tarsia_program_output(program, index));
        if (quantizing->comparison.feed != NULL) {
            const struct difference *difference = &quantizing->comparison.outputs[index];
            json_real(json, "max_error", difference->values != 0 ? difference->largest : NAN);
            json_real(json, "rms_error", rms_error(difference));
            json_real(json, "relative_error", relative_error(difference));
            json_real(json, "top_agreement",
                      share(difference->rows_with_same_best, difference->rows));
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_model(struct json *json, const struct quantizing *quantizing) {
    const struct comparison *comparison = &quantizing->comparison;
    json_string(json, "type", quantize_kind_name(quantizing->arguments->quantize.kind));
    json_count(json, "float_bytes", float_bytes(quantizing));
    json_count(json, "quantized_bytes", quantizing->size);
    json_count(json, "quantized_nodes", quantizing->summary.quantized_nodes);
    json_count(json, "conversions", quantizing->summary.conversions);
    json_float_nodes(json, quantizing);
    json_ports(json, quantizing);
    json_count(json, "compared_samples", comparison->feed != NULL ? comparison->feed->count : 0);
    json_real(json, "float_accuracy", share(comparison->float_right, comparison->predictions));
    json_real(json, "quantized_accuracy",
              share(comparison->quantized_right, comparison->predictions));
}

void print_quantizing_json(const struct quantizing *quantizing) {
    struct json json = {.stream = stdout};
    json_begin_object(&json, NULL);
    json_count(&json, "calibration_runs", run_count(quantizing));
    if (quantizing->quantized != NULL) {
        json_model(&json, quantizing);
    }
    json_notes(&json);
    json_end_object(&json);
}
