#include "model/steps.h"

#include <string.h>

struct step_view view_step(const tarsia_program *program, size_t index) {
    const tarsia_graph *graph = tarsia_program_graph(program);
    const tarsia_step *step = tarsia_program_step(program, index);
    const int32_t output =
        tarsia_graph_node(graph, step->nodes.ids[step->nodes.count - 1])->outputs.ids[0];
    return (struct step_view){
        .step = step,
        .operator_name = tarsia_graph_node(graph, step->node)->operator_name,
        .output = tarsia_graph_tensor(graph, output),
        .storage = tarsia_program_tensor_storage(program, output),
    };
}

struct phrase operators_phrase(const tarsia_program *program, const tarsia_step *step) {
    struct phrase phrase = {""};
    for (size_t index = 0; index < step->nodes.count; index++) {
        const tarsia_node *node =
            tarsia_graph_node(tarsia_program_graph(program), step->nodes.ids[index]);
        phrase_append(&phrase, "%s%s", index == 0 ? "" : " + ",
                      printable(node->operator_name).text);
    }
    return phrase;
}

void json_step_members(struct json *json, const tarsia_program *program, size_t index) {
    const struct step_view view = view_step(program, index);
    json_count(json, "step", index);
    json_integer(json, "node", view.step->node);
    json_string(json, "operator", view.operator_name);
    json_begin_array(json, "operators");
    for (size_t link = 0; link < view.step->nodes.count; link++) {
        const int32_t node = view.step->nodes.ids[link];
        json_string(json, NULL,
                    tarsia_graph_node(tarsia_program_graph(program), node)->operator_name);
    }
    json_end_array(json);
    json_count(json, "group", view.step->group);
    json_integer(json, "band_rows", view.step->band_rows);
    json_string(json, "backend", view.step->backend);
    json_string(json, "kernel", view.step->kernel);
    json_count(json, "macs", view.step->macs);
    json_count(json, "scratch_bytes", view.step->scratch_bytes);
    json_begin_object(json, "output");
    json_tensor_members(json, view.output);
    json_string(json, "storage", tarsia_storage_name(view.storage));
    json_end_object(json);
}

size_t device_of_step(const tarsia_program *program, const tarsia_step *step) {
    for (size_t index = 0; index < tarsia_program_device_count(program); index++) {
        if (strcmp(tarsia_program_device(program, index)->backend, step->backend) == 0) {
            return index;
        }
    }
    return SIZE_MAX;
}

uint64_t program_macs(const tarsia_program *program) {
    uint64_t macs = 0;
    for (size_t index = 0; index < tarsia_program_step_count(program); index++) {
        macs += tarsia_program_step(program, index)->macs;
    }
    return macs;
}
