// What is trained, and how: between nnfw_train_info, a circle+ model and Tarsia's options.
#include <math.h>
#include <stdlib.h>

#include "session.h"

static const tarsia_graph *graph_of(const nnfw_session *session) {
    return tarsia_model_graph(session->source.model);
}

// ---- What the model states ----

// The trainable operators as a count of the last ones. Tarsia's exports list only those that have
// parameters, so a gap matters only at a convolution or a matrix product.
static NNFW_STATUS count_last_operators(nnfw_session *session, tarsia_id_list nodes,
                                        int32_t *count) {
    const size_t node_count = tarsia_graph_node_count(graph_of(session));
    bool *is_listed = calloc(node_count + 1, sizeof(bool));
    if (is_listed == NULL) {
        return FAIL_OUT_OF_MEMORY(session);
    }
    size_t first = node_count;
    bool is_run = true;
    for (size_t index = 0; is_run && index < nodes.count; index++) {
        const size_t node = (size_t)nodes.ids[index];
        is_run = node < node_count;
        is_listed[is_run ? node : node_count] = true;
        first = node < first ? node : first;
    }
    for (size_t node = first; is_run && node < node_count; node++) {
        is_run = is_listed[node] || tarsia_graph_node_macs(graph_of(session), (int32_t)node) == 0;
    }
    free(is_listed);
    if (!is_run) {
        *count = NNFW_TRAIN_TRAINABLE_INCORRECT_STATE;
        return FAIL(session, NNFW_STATUS_INVALID_STATE,
                    "expected the model to train its last operators, found others listed");
    }
    *count =
        first == 0 && node_count != 0 ? NNFW_TRAIN_TRAINABLE_ALL : (int32_t)(node_count - first);
    return NNFW_STATUS_NO_ERROR;
}

// The interface has no sparse cross-entropy. With a 1 among zeros as the target, the other is
// equal.
static NNFW_STATUS read_stated(nnfw_session *session, tarsia_train_options *options,
                               bool *is_found) {
    *options = (tarsia_train_options){0};
    TRY(session_outcome(session, tarsia_model_train_options(session->source.model, options,
                                                            &session->training.epochs, is_found,
                                                            &session->error)));
    if (options->loss == TARSIA_LOSS_SPARSE_CROSS_ENTROPY) {
        options->loss = TARSIA_LOSS_CROSS_ENTROPY;
    }
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_train_get_traininfo(nnfw_session *session, nnfw_train_info *info) {
    REQUIRE_STATE(session, STATES_WITH_MODEL);
    REQUIRE_ARGUMENT(session, info);
    tarsia_train_options stated;
    bool is_found = false;
    if (!session->training.has_info) {
        TRY(read_stated(session, &stated, &is_found));
    }
    *info = session->training.info;
    if (!is_found) {
        return NNFW_STATUS_NO_ERROR;
    }
    info->learning_rate = stated.learning_rate;
    info->batch_size = (uint32_t)stated.batch_size;
    info->loss_info.loss = stated.loss == TARSIA_LOSS_MSE
                               ? NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR
                               : NNFW_TRAIN_LOSS_CATEGORICAL_CROSSENTROPY;
    info->loss_info.reduction_type = stated.reduction == TARSIA_REDUCTION_SUM
                                         ? NNFW_TRAIN_LOSS_REDUCTION_SUM
                                         : NNFW_TRAIN_LOSS_REDUCTION_SUM_OVER_BATCH_SIZE;
    info->opt = stated.optimizer == TARSIA_OPTIMIZER_ADAM ? NNFW_TRAIN_OPTIMIZER_ADAM
                                                          : NNFW_TRAIN_OPTIMIZER_SGD;
    return count_last_operators(session, stated.trainable.nodes, &info->num_of_trainable_ops);
}

// ---- What the caller states ----

static NNFW_STATUS check_range(nnfw_session *session, const char *name, int64_t value,
                               int32_t least, size_t most) {
    if (value < least || value > (int64_t)most) {
        return FAIL(session, NNFW_STATUS_ERROR, "expected %s from %d to %zu, found %lld", name,
                    (int)least, most, (long long)value);
    }
    return NNFW_STATUS_NO_ERROR;
}

// As in onert, the rate and the batch size are checked only when they are used.
NNFW_STATUS nnfw_train_set_traininfo(nnfw_session *session, const nnfw_train_info *info) {
    REQUIRE_STATE(session, STATE_LOADED);
    REQUIRE_ARGUMENT(session, info);
    TRY(check_range(session, "a loss", info->loss_info.loss, NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR,
                    NNFW_TRAIN_LOSS_CATEGORICAL_CROSSENTROPY));
    TRY(check_range(session, "a reduction", info->loss_info.reduction_type,
                    NNFW_TRAIN_LOSS_REDUCTION_SUM_OVER_BATCH_SIZE, NNFW_TRAIN_LOSS_REDUCTION_SUM));
    TRY(check_range(session, "an optimizer", info->opt, NNFW_TRAIN_OPTIMIZER_SGD,
                    NNFW_TRAIN_OPTIMIZER_ADAM));
    TRY(check_range(session, "a number of trainable operators", info->num_of_trainable_ops,
                    NNFW_TRAIN_TRAINABLE_ALL, tarsia_graph_node_count(graph_of(session))));
    session->training.info = *info;
    session->training.has_info = true;
    return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS translate(nnfw_session *session, const nnfw_train_info *info,
                             tarsia_train_options *options) {
    TRY(check_range(session, "a batch size", info->batch_size, 1, INT32_MAX));
    const bool is_squared = info->loss_info.loss == NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR;
    const bool is_summed = info->loss_info.reduction_type == NNFW_TRAIN_LOSS_REDUCTION_SUM;
    const bool is_adam = info->opt == NNFW_TRAIN_OPTIMIZER_ADAM;
    const bool is_all = info->num_of_trainable_ops == NNFW_TRAIN_TRAINABLE_ALL;
    *options = (tarsia_train_options){
        .loss = is_squared ? TARSIA_LOSS_MSE : TARSIA_LOSS_CROSS_ENTROPY,
        .reduction = is_summed ? TARSIA_REDUCTION_SUM : TARSIA_REDUCTION_MEAN,
        .batch_size = (int32_t)info->batch_size,
        .optimizer = is_adam ? TARSIA_OPTIMIZER_ADAM : TARSIA_OPTIMIZER_SGD,
        .learning_rate = info->learning_rate,
        .trainable = {.all = is_all,
                      .last_operators = is_all ? 0 : (size_t)info->num_of_trainable_ops},
    };
    return NNFW_STATUS_NO_ERROR;
}

// ---- The choice ----

NNFW_STATUS training_choose_options(nnfw_session *session, tarsia_train_options *options) {
    bool is_found = session->training.has_info;
    TRY(is_found ? translate(session, &session->training.info, options)
                 : read_stated(session, options, &is_found));
    if (!is_found) {
        return FAIL(session, NNFW_STATUS_ERROR,
                    "expected nnfw_train_set_traininfo or a circle+ model, found neither");
    }
    // Tarsia would take a zero for its default.
    TRY(check_range(session, "a batch size", options->batch_size, 1, INT32_MAX));
    if (!isfinite(options->learning_rate) || options->learning_rate <= 0) {
        return FAIL(session, NNFW_STATUS_ERROR, "expected a positive learning rate, found %g",
                    (double)options->learning_rate);
    }
    return NNFW_STATUS_NO_ERROR;
}

// Where the last operators have no parameters, Tarsia goes further back and onert does not.
bool training_has_chosen_parameters(const nnfw_session *session,
                                    const tarsia_train_options *options) {
    const tarsia_trainer *trainer = session->training.trainer;
    const tarsia_trainable *chosen = &options->trainable;
    const size_t first = tarsia_graph_node_count(graph_of(session)) - chosen->last_operators;
    bool has_any = chosen->all || chosen->nodes.count != 0;
    for (size_t index = 0; index < tarsia_trainer_parameter_count(trainer); index++) {
        has_any |= (size_t)tarsia_trainer_parameter(trainer, index)->node >= first;
    }
    return has_any;
}
