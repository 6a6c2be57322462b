// A user's program: one step of training on a batch from the standard input, which has the input
// and then each output's targets. It writes each output's loss and predictions, and the files
// `checkpoint` and `trained.circle`.
//
// Usage: nnfw_train MODEL [CHECKPOINT] <BATCH >RESULTS
#include <stdio.h>
#include <stdlib.h>

#include <nnfw/nnfw.h>
#include <nnfw/nnfw_experimental.h>

enum {
    MOST_OUTPUTS = 4,
    MOST_VALUES = 256,
};

struct values {
    float data[MOST_VALUES];
    size_t count;
};

static const nnfw_train_info descent = {
    .learning_rate = 0.25F,
    .batch_size = 4,
    .loss_info = {NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR,
                  NNFW_TRAIN_LOSS_REDUCTION_SUM_OVER_BATCH_SIZE},
    .opt = NNFW_TRAIN_OPTIMIZER_SGD,
    .num_of_trainable_ops = NNFW_TRAIN_TRAINABLE_ALL,
};

static void require(bool holds) {
    if (!holds) {
        exit(EXIT_FAILURE);
    }
}

static void check(NNFW_STATUS status) {
    require(status == NNFW_STATUS_NO_ERROR);
}

static void read_values(const nnfw_tensorinfo *info, struct values *values) {
    values->count = 1;
    for (int32_t axis = 0; axis < info->rank; axis++) {
        values->count *= (size_t)info->dims[axis];
    }
    require(values->count <= MOST_VALUES);
    require(fread(values->data, sizeof(float), values->count, stdin) == values->count);
}

static void step(nnfw_session *session) {
    static struct values input;
    static struct values targets[MOST_OUTPUTS];
    static float predictions[MOST_OUTPUTS][MOST_VALUES];
    nnfw_tensorinfo info;
    uint32_t outputs = 0;
    check(nnfw_output_size(session, &outputs));
    require(outputs <= MOST_OUTPUTS);
    check(nnfw_train_input_tensorinfo(session, 0, &info));
    read_values(&info, &input);
    check(nnfw_train_set_input(session, 0, input.data, &info));
    for (uint32_t index = 0; index < outputs; index++) {
        check(nnfw_train_expected_tensorinfo(session, index, &info));
        read_values(&info, &targets[index]);
        check(nnfw_train_set_expected(session, index, targets[index].data, &info));
        check(nnfw_train_set_output(session, index, info.dtype, predictions[index],
                                    sizeof(predictions[index])));
    }
    check(nnfw_train(session, true));
    for (uint32_t index = 0; index < outputs; index++) {
        const size_t count = targets[index].count;
        float loss = 0;
        check(nnfw_train_get_loss(session, index, &loss));
        require(fwrite(&loss, sizeof(loss), 1, stdout) == 1);
        require(fwrite(predictions[index], sizeof(float), count, stdout) == count);
    }
}

int main(int count, char **arguments) {
    nnfw_session *session = NULL;
    require(count > 1);
    check(nnfw_create_session(&session));
    check(nnfw_load_model_from_file(session, arguments[1]));
    check(nnfw_train_set_traininfo(session, &descent));
    check(nnfw_train_prepare(session));
    if (count > 2) {
        check(nnfw_train_import_checkpoint(session, arguments[2]));
    }
    step(session);
    check(nnfw_train_export_checkpoint(session, "checkpoint"));
    check(nnfw_train_export_circle(session, "trained.circle"));
    check(nnfw_close_session(session));
    return EXIT_SUCCESS;
}
