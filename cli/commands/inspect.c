// tarsia inspect
#include <stdlib.h>
#include <string.h>

#include "commands/census.h"
#include "commands/commands.h"
#include "common/allocation.h"
#include "common/elements.h"
#include "common/writing.h"
#include "model/entry.h"
#include "model/groups.h"
#include "model/overview.h"
#include "model/package.h"

// An input or an output.
struct port {
    const tarsia_tensor *tensor;
    const char *alias; // its name in the signature, or NULL
    tarsia_tensor_info info;
};

struct port_list {
    const char *title;
    struct port *ports;
    size_t count;
};

struct inspection {
    const struct entry *entry;
    const tarsia_program *program; // NULL if the model cannot be run
    size_t file_bytes;
    size_t subgraph_count;
    tarsia_model_info info;
    struct port_list sides[2];
    struct census census;
};

static struct port_list list_ports(const struct entry *entry, bool inputs) {
    const tarsia_id_list ids =
        inputs ? tarsia_graph_inputs(entry->graph) : tarsia_graph_outputs(entry->graph);
    const tarsia_signature *signature = entry->signature;
    struct port *ports = allocate(ids.count, sizeof(*ports));
    for (size_t index = 0; index < ids.count; index++) {
        struct port *port = &ports[index];
        port->tensor = &(inputs ? entry->forms.inputs : entry->forms.outputs)[index].seen;
        if (signature != NULL) {
            port->alias = (inputs ? signature->input_names : signature->output_names)[index];
        }
        tarsia_error error;
        if ((inputs ? tarsia_model_describe_input : tarsia_model_describe_output)(
                entry->model, entry->subgraph, index, &port->info, &error) != TARSIA_OK) {
            note("'%s': %s", port->tensor->name, error.message);
        }
    }
    return (struct port_list){inputs ? "inputs" : "outputs", ports, ids.count};
}

static struct inspection inspect(const struct entry *entry, const tarsia_program *program) {
    struct inspection inspection = {
        .entry = entry,
        .program = program,
        .file_bytes = model_file_bytes(entry->model),
        .subgraph_count = tarsia_graph_subgraph_count(tarsia_model_graph(entry->model)),
        .census = take_census(entry),
    };
    tarsia_error error;
    if (tarsia_model_describe(entry->model, &inspection.info, &error) != TARSIA_OK) {
        note("%s", error.message);
    }
    inspection.sides[0] = list_ports(entry, true);
    inspection.sides[1] = list_ports(entry, false);
    return inspection;
}

// ---- Text ----

static void print_port(size_t index, const struct port *port) {
    const tarsia_tensor *tensor = port->tensor;
    printf("%4zu  '%s'", index, printable(tensor->name).text);
    if (port->alias != NULL && strcmp(port->alias, tensor->name) != 0) {
        printf(" or '%s'", printable(port->alias).text);
    }
    printf(": %s", tensor_phrase(tensor).text);
    if (tensor->dynamic_axes != 0) {
        printf(", dynamic as %s", shape_phrase(&tensor->shape, tensor->dynamic_axes).text);
    }
    const tarsia_quantization *quantization = &tensor->quantization;
    if (quantization->count == 1) {
        printf(", scale %g, zero point %d", quantization->scales[0],
               (int)quantization->zero_points[0]);
    } else if (quantization->count > 1) {
        printf(", scales along axis %d", (int)quantization->axis);
    }
    const tarsia_normalization *normalization = &port->info.normalization;
    for (size_t channel = 0; channel < normalization->count; channel++) {
        printf("%s%g", channel == 0 ? ", mean " : ",", normalization->means[channel]);
    }
    for (size_t channel = 0; channel < normalization->count; channel++) {
        printf("%s%g", channel == 0 ? ", std " : ",", normalization->deviations[channel]);
    }
    if (port->info.sample_rate != 0) {
        printf(", sound at %d Hz", (int)port->info.sample_rate);
    }
    if (port->info.label_file[0] != '\0') {
        printf(", labels in %s", printable(port->info.label_file).text);
    }
    printf("\n");
}

static void print_signatures(const tarsia_model *model) {
    for (size_t index = 0; index < tarsia_model_signature_count(model); index++) {
        const tarsia_signature *signature = tarsia_model_signature(model, index);
        printf("%s      '%s': subgraph %zu, %zu input%s, %zu output%s\n",
               index == 0 ? "signatures\n" : "", printable(signature->name).text,
               signature->subgraph, signature->input_count, plural(signature->input_count),
               signature->output_count, plural(signature->output_count));
    }
}

static void print_census(const struct census *census) {
    for (size_t index = 0; index < census->count; index++) {
        const struct census_row *row = &census->rows[index];
        if (index == 0 || index == census->supported_count) {
            printf("%soperators\n", row->unsupported == NULL ? "" : "unsupported ");
        }
        printf("%4zu  %s", row->count, printable(row->name).text);
        if (row->unsupported != NULL) {
            printf(": %s", printable(row->unsupported).text);
        } else if (row->macs > 0) {
            printf(", %s MACs", count_phrase(row->macs).text);
        }
        printf("\n");
    }
    printf("%s MACs in all%s\n", count_phrase(census->macs).text,
           census->supported_count == census->count ? "" : ", without the unsupported operators");
}

static void print_text(const struct inspection *inspection) {
    const struct entry *entry = inspection->entry;
    printf("%s: %s, %s, %zu subgraph%s\n", printable(entry->arguments->model).text,
           tarsia_model_format(entry->model), bytes_phrase(inspection->file_bytes).text,
           inspection->subgraph_count, plural(inspection->subgraph_count));
    const char *const lines[] = {inspection->info.name, inspection->info.description};
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        if (lines[index][0] != '\0') {
            printf("      %s\n", printable(lines[index]).text);
        }
    }
    for (size_t side = 0; side < COUNT_OF(inspection->sides); side++) {
        const struct port_list *list = &inspection->sides[side];
        printf("%s\n", list->title);
        for (size_t index = 0; index < list->count; index++) {
            print_port(index, &list->ports[index]);
        }
    }
    print_signatures(entry->model);
    print_package(entry->model);
    print_census(&inspection->census);
    if (inspection->program != NULL) {
        print_storage_classes(inspection->program);
        print_groups(inspection->program);
    }
}

// ---- JSON ----

static void write_reals(struct json *json, const char *key, const float *values, size_t count) {
    json_begin_array(json, key);
    for (size_t index = 0; index < count; index++) {
        json_real(json, NULL, values[index]);
    }
    json_end_array(json);
}

static void write_names(struct json *json, const char *key, const char *const *names,
                        size_t count) {
    json_begin_array(json, key);
    for (size_t index = 0; index < count; index++) {
        json_string(json, NULL, names[index]);
    }
    json_end_array(json);
}

static void write_port(struct json *json, const struct port *port) {
    json_begin_object(json, NULL);
    json_tensor_members(json, port->tensor);
    json_string(json, "signature_name", port->alias);
    json_begin_array(json, "dynamic_axes");
    for (int32_t axis = 0; axis < port->tensor->shape.rank; axis++) {
        if (is_dynamic(port->tensor->dynamic_axes, axis)) {
            json_integer(json, NULL, axis);
        }
    }
    json_end_array(json);
    const tarsia_normalization *normalization = &port->info.normalization;
    if (normalization->count > 0) {
        write_reals(json, "mean", normalization->means, normalization->count);
        write_reals(json, "std", normalization->deviations, normalization->count);
    }
    if (port->info.sample_rate != 0) {
        json_integer(json, "sample_rate", port->info.sample_rate);
    }
    if (port->info.label_file[0] != '\0') {
        json_string(json, "label_file", port->info.label_file);
    }
    json_end_object(json);
}

static void write_signatures(struct json *json, const tarsia_model *model) {
    json_begin_array(json, "signatures");
    for (size_t index = 0; index < tarsia_model_signature_count(model); index++) {
        const tarsia_signature *signature = tarsia_model_signature(model, index);
        json_begin_object(json, NULL);
        json_string(json, "name", signature->name);
        json_count(json, "subgraph", signature->subgraph);
        write_names(json, "inputs", signature->input_names, signature->input_count);
        write_names(json, "outputs", signature->output_names, signature->output_count);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_rows(struct json *json, const char *key, const struct census_row *rows,
                       size_t count) {
    json_begin_array(json, key);
    for (const struct census_row *row = rows; row < rows + count; row++) {
        json_begin_object(json, NULL);
        json_string(json, "name", row->name);
        json_count(json, "count", row->count);
        if (row->unsupported == NULL) {
            json_count(json, "macs", row->macs);
        } else {
            json_string(json, "reason", row->unsupported);
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static void print_json(const struct inspection *inspection) {
    const struct census *census = &inspection->census;
    struct json json = {.stream = stdout};
    json_begin_object(&json, NULL);
    json_string(&json, "format", tarsia_model_format(inspection->entry->model));
    json_count(&json, "file_bytes", inspection->file_bytes);
    json_count(&json, "subgraphs", inspection->subgraph_count);
    json_begin_object(&json, "metadata");
    json_string(&json, "name", inspection->info.name);
    json_string(&json, "description", inspection->info.description);
    json_string(&json, "version", inspection->info.version);
    json_string(&json, "author", inspection->info.author);
    json_string(&json, "license", inspection->info.license);
    json_end_object(&json);
    for (size_t side = 0; side < COUNT_OF(inspection->sides); side++) {
        const struct port_list *list = &inspection->sides[side];
        json_begin_array(&json, list->title);
        for (size_t index = 0; index < list->count; index++) {
            write_port(&json, &list->ports[index]);
        }
        json_end_array(&json);
    }
    write_signatures(&json, inspection->entry->model);
    json_package(&json, inspection->entry->model);
    write_rows(&json, "operators", census->rows, census->supported_count);
    write_rows(&json, "unsupported", census->rows + census->supported_count,
               census->count - census->supported_count);
    json_count(&json, "macs", census->macs);
    if (inspection->program != NULL) {
        json_program_members(&json, inspection->program);
        json_schedule_members(&json, inspection->program);
    }
    json_notes(&json);
    json_end_object(&json);
}

// ---- The command ----

static bool write_dot(FILE *stream, size_t file, const void *context) {
    (void)file;
    const struct inspection *inspection = context;
    const tarsia_graph *graph = tarsia_model_graph(inspection->entry->model);
    tarsia_error error;
    const tarsia_status status =
        inspection->program != NULL
            ? tarsia_program_write_dot(inspection->program, write_to_stream, stream, &error)
            : tarsia_graph_write_dot(graph, write_to_stream, stream, &error);
    return succeeded(status, &error);
}

// A model that cannot be run is still inspected, unless it is the options that cannot be served.
static bool try_to_compile(const struct entry *entry, tarsia_program **program) {
    const tarsia_options options = entry_options(entry);
    tarsia_error error;
    const tarsia_status status = tarsia_program_compile(entry->model, &options, program, &error);
    // Unsupported nodes are listed anyway, but a missing device is not.
    const bool is_placed = options.backends != NULL || options.placement != NULL;
    if (status == TARSIA_OK || (status == TARSIA_UNSUPPORTED && !is_placed)) {
        return true;
    }
    if (status != TARSIA_UNSUPPORTED &&
        has_options(entry->arguments, OPTIONS_COMPILE | OPTIONS_INFERENCE)) {
        return succeeded(status, &error);
    }
    note("%s", error.message);
    return true;
}

static bool report(const struct entry *entry, const tarsia_program *program) {
    const struct arguments *arguments = entry->arguments;
    const struct inspection inspection = inspect(entry, program);
    const bool done = arguments->output_file == NULL ||
                      write_files(&arguments->output_file, 1, write_dot, &inspection);
    if (done && arguments->json) {
        print_json(&inspection);
    } else if (done) {
        print_text(&inspection);
    }
    free(inspection.sides[0].ports);
    free(inspection.sides[1].ports);
    free(inspection.census.rows);
    return done;
}

bool command_inspect(const struct arguments *arguments) {
    struct entry entry;
    tarsia_program *program = NULL;
    const bool done = entry_open(arguments, &entry) && try_to_compile(&entry, &program) &&
                      report(&entry, program);
    tarsia_program_destroy(program);
    entry_close(&entry);
    return done;
}
