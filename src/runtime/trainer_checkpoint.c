// Saves and restores a trainer.
#include <string.h>

#include "base/error.h"
#include "formats/checkpoint.h"
#include "formats/stream.h"
#include "runtime/trainer_files.h"

const struct mapped_file *trainer_source_mapping(const tarsia_trainer *trainer) {
    const struct package_file *sole_model = trainer->source->package.sole_model;
    return sole_model != NULL ? &sole_model->mapping : &trainer->source->file;
}

static struct checkpoint_parameter parameter_of(const void *owner, size_t index) {
    const tarsia_trainer *trainer = owner;
    const struct parameter *parameter = &trainer->trainee.parameters[index];
    const int32_t *moments = trainer->plan.graph.companions[index].moments;
    return (struct checkpoint_parameter){parameter->description.name,
                                         parameter->description.shape,
                                         {trainer_state(trainer, parameter->tensor),
                                          trainer_state(trainer, moments[0]),
                                          trainer_state(trainer, moments[1])}};
}

tarsia_status trainer_require_finite(const tarsia_trainer *trainer, bool with_moments,
                                     tarsia_error *error) {
    for (size_t index = 0; index < trainer->trainee.parameter_count; index++) {
        const struct checkpoint_parameter parameter = parameter_of(trainer, index);
        const size_t bytes = tarsia_shape_elements(&parameter.shape) * sizeof(float);
        for (size_t array = 0; array < (with_moments ? CHECKPOINT_MOST_ARRAYS : 1U); array++) {
            const char *values = (const char *)parameter.arrays[array];
            if (values != NULL && !floats_are_finite(NULL, values, bytes)) {
                return FAIL(error, TARSIA_DIVERGED,
                            "expected finite %s in the parameter '%.200s', found one that is not; "
                            "check the data, or lower the learning rate",
                            array == 0 ? "values" : "moments", parameter.name);
            }
        }
    }
    return TARSIA_OK;
}

// For a model that is not one file: its operators' names, its wiring and its constants.
static void add_graph(const tarsia_model *model, const tarsia_graph *graph, struct checksum *sum) {
    for (size_t index = 0; index < graph->node_count; index++) {
        const tarsia_node *node = &graph->nodes[index].description;
        checksum_add(sum, node->operator_name, strlen(node->operator_name));
        checksum_add(sum, (const char *)node->inputs.ids, node->inputs.count * sizeof(int32_t));
    }
    for (size_t index = 0; index < graph->tensor_count; index++) {
        const struct graph_tensor *tensor = &graph->tensors[index];
        if (tensor_known_value(tensor) != NULL && !tensor->is_derived) {
            checksum_add(sum, tensor->description.data, tensor->description.data_bytes);
            model_evict(model, &tensor->description);
        }
    }
}

static struct checkpoint_model fingerprint(const tarsia_trainer *trainer,
                                           const struct crc_tables *tables) {
    const tarsia_model *model = trainer->source;
    const struct graph_family *family = model->graph->family;
    struct checksum sum = {.tables = tables};
    const bool has_further_data = model->bytes == NULL || model->data_files != NULL;
    stream_bytes(trainer_source_mapping(trainer), model->bytes, model->size, checksum_add, &sum);
    for (size_t index = 0; has_further_data && index < family->subgraph_count; index++) {
        add_graph(model, family->subgraphs[index], &sum);
    }
    return (struct checkpoint_model){sum.bytes, sum.crc, (uint32_t)trainer->trainee.graph->number};
}

static struct checkpoint describe(const tarsia_trainer *trainer, const struct crc_tables *tables) {
    const struct checkpoint_parameter first = parameter_of(trainer, 0);
    const uint32_t moment_count = (first.arrays[1] != NULL) + (first.arrays[2] != NULL);
    return (struct checkpoint){
        .model = fingerprint(trainer, tables),
        .optimizer = {trainer->options.optimizer, moment_count, trainer->step_count},
        .parameter_count = trainer->trainee.parameter_count,
        .parameter = parameter_of,
        .owner = trainer,
    };
}

tarsia_status tarsia_trainer_save(const tarsia_trainer *trainer, const tarsia_data_order *order,
                                  tarsia_write_function write, void *context, tarsia_error *error) {
    TRY(trainer_require_memory(trainer, error));
    REQUIRE_ARGUMENT(write, error);
    TRY(trainer_require_finite(trainer, true, error));
    struct crc_tables tables;
    crc_make_tables(&tables);
    struct checkpoint checkpoint = describe(trainer, &tables);
    if (order != NULL) {
        checkpoint.order = (struct checkpoint_order){order->sample_count, order->fingerprint,
                                                     order->seed, order->epoch, order->position};
    }
    return checkpoint_write(&checkpoint, &tables, write, context, error);
}

static tarsia_status restore(tarsia_trainer *trainer, struct mapped_file file, bool is_mapped,
                             tarsia_data_order *order, tarsia_error *error) {
    struct crc_tables tables;
    crc_make_tables(&tables);
    struct checkpoint checkpoint = describe(trainer, &tables);
    TRY(checkpoint_read(file, is_mapped, &tables, &checkpoint, error));
    trainer->step_count = checkpoint.optimizer.step_count;
    if (order != NULL) {
        const struct checkpoint_order *stored = &checkpoint.order;
        *order = (tarsia_data_order){stored->sample_count, stored->fingerprint, stored->seed,
                                     stored->epoch, stored->position};
    }
    return TARSIA_OK;
}

tarsia_status tarsia_trainer_restore_buffer(tarsia_trainer *trainer, const void *bytes, size_t size,
                                            tarsia_data_order *order, tarsia_error *error) {
    TRY(trainer_require_memory(trainer, error));
    if (size != 0) {
        REQUIRE_ARGUMENT(bytes, error);
    }
    return restore(trainer, (struct mapped_file){bytes, size}, false, order, error);
}

tarsia_status tarsia_trainer_restore_file(tarsia_trainer *trainer, const char *path,
                                          tarsia_data_order *order, tarsia_error *error) {
    TRY(trainer_require_memory(trainer, error));
    REQUIRE_ARGUMENT(path, error);
    struct mapped_file file;
    tarsia_status status = platform_map_file(path, &file, error);
    if (status == TARSIA_OK) {
        status = restore(trainer, file, true, order, error);
        platform_unmap_file(&file);
    }
    if (status != TARSIA_OK) {
        error_add_context(error, "%s", path);
    }
    return status;
}
