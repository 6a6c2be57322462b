#include "model/groups.h"

#include "common/text.h"
#include "model/overview.h"
#include "model/steps.h"

static struct phrase threads_phrase(const tarsia_group *group) {
    struct phrase phrase = {""};
    if (group->threads > 1) {
        phrase_append(&phrase, ", %d threads%s", (int)group->threads,
                      group->has_private_bands ? " with private bands" : "");
    }
    return phrase;
}

static void print_step(const tarsia_program *program, size_t index) {
    const struct step_view view = view_step(program, index);
    const tarsia_shape *shape = &view.output->shape;
    struct phrase band = {""};
    if (shape->rank >= 3 && view.step->band_rows < shape->dimensions[shape->rank - 3]) {
        phrase_append(&band, "%d row%s", (int)view.step->band_rows,
                      plural((size_t)view.step->band_rows));
    }
    struct phrase operators = operators_phrase(program, view.step);
    if (tarsia_program_device_count(program) != 0) {
        phrase_append(&operators, ", on %s", view.step->backend);
    }
    printf("%8zu  %-22s %-10s %-8s %s\n", index, tensor_phrase(view.output).text,
           tarsia_storage_name(view.storage), band.text, operators.text);
}

void print_groups(const tarsia_program *program) {
    const size_t count = tarsia_program_group_count(program);
    printf("\n%zu group%s (%s)\n%8s  %-22s %-10s %-8s %s\n", count, plural(count),
           target_phrase(program).text, "step", "output", "storage", "band", "operators");
    for (size_t index = 0; index < count; index++) {
        const tarsia_group *group = tarsia_program_group(program, index);
        for (size_t step = 0; step < group->step_count; step++) {
            print_step(program, group->first_step + step);
        }
        printf("      -- group %zu (%s of scratch%s) ends: %s\n", index,
               bytes_phrase(group->scratch_bytes).text, threads_phrase(group).text,
               tarsia_group_end_text(group->end));
    }
    print_devices(program, 1);
}

void print_storage_classes(const tarsia_program *program) {
    const tarsia_graph *graph = tarsia_program_graph(program);
    size_t counts[TARSIA_STORAGE_DYNAMIC + 1] = {0};
    uint64_t bytes[TARSIA_STORAGE_DYNAMIC + 1] = {0};
    for (int32_t id = 0; tarsia_graph_tensor(graph, id) != NULL; id++) {
        const tarsia_storage storage = tarsia_program_tensor_storage(program, id);
        counts[storage]++;
        bytes[storage] += tarsia_tensor_bytes(tarsia_graph_tensor(graph, id));
    }
    for (size_t index = 0; index < tarsia_program_buffer_count(program); index++) {
        const tarsia_arena_buffer *buffer = tarsia_program_buffer(program, index);
        if (buffer->storage == TARSIA_STORAGE_SCRATCH) {
            counts[buffer->storage]++;
            bytes[buffer->storage] += buffer->bytes;
        }
    }
    printf("storage classes, in an arena of %s\n",
           bytes_phrase(tarsia_program_memory(program)->arena_bytes).text);
    for (tarsia_storage storage = TARSIA_STORAGE_USER; storage < COUNT_OF(counts); storage++) {
        if (counts[storage] != 0) {
            printf("%4zu  %s, %s in all\n", counts[storage], tarsia_storage_name(storage),
                   bytes_phrase(bytes[storage]).text);
        }
    }
}

static void write_groups(struct json *json, const tarsia_program *program) {
    json_begin_array(json, "groups");
    for (size_t index = 0; index < tarsia_program_group_count(program); index++) {
        const tarsia_group *group = tarsia_program_group(program, index);
        json_begin_object(json, NULL);
        json_count(json, "first_step", group->first_step);
        json_count(json, "step_count", group->step_count);
        json_integer(json, "threads", group->threads);
        json_bool(json, "private_bands", group->has_private_bands);
        json_count(json, "scratch_bytes", group->scratch_bytes);
        json_string(json, "end", tarsia_group_end_name(group->end));
        json_string(json, "end_text", tarsia_group_end_text(group->end));
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_tensors(struct json *json, const tarsia_program *program) {
    const tarsia_graph *graph = tarsia_program_graph(program);
    json_begin_array(json, "tensors");
    for (int32_t id = 0; tarsia_graph_tensor(graph, id) != NULL; id++) {
        const tarsia_tensor *tensor = tarsia_graph_tensor(graph, id);
        const tarsia_storage storage = tarsia_program_tensor_storage(program, id);
        // A constant's scales would be most of the text.
        tarsia_tensor plain = *tensor;
        plain.quantization.count = 0;
        if (storage != TARSIA_STORAGE_NONE) {
            json_begin_object(json, NULL);
            json_integer(json, "tensor", id);
            json_tensor_members(json, &plain);
            json_count(json, "bytes", tarsia_tensor_bytes(tensor));
            json_string(json, "storage", tarsia_storage_name(storage));
            json_index(json, "buffer", tarsia_program_tensor_buffer(program, id));
            json_index(json, "group", tarsia_program_tensor_group(program, id));
            json_end_object(json);
        }
    }
    json_end_array(json);
}

void json_schedule_members(struct json *json, const tarsia_program *program) {
    json_begin_array(json, "steps");
    for (size_t index = 0; index < tarsia_program_step_count(program); index++) {
        json_begin_object(json, NULL);
        json_step_members(json, program, index);
        json_end_object(json);
    }
    json_end_array(json);
    write_groups(json, program);
    write_tensors(json, program);
}
