// Trains an ordinary inference model. docs/training.md is the guide.
//
// One thread at a time may use a trainer. It never changes its model, which must outlive it. A step
// calls no allocator unless a frozen part has shapes that depend on data.
#ifndef TARSIA_TRAIN_H
#define TARSIA_TRAIN_H

#include "tarsia/metadata.h"
#include "tarsia/session.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tarsia_trainer tarsia_trainer;

// A sample's loss is the mean over its elements, or for a cross-entropy over all but the output's
// last axis. A cross-entropy takes the output as probabilities if a softmax produced it, and as
// logits otherwise.
typedef enum tarsia_loss {
    TARSIA_LOSS_MSE = 0,                  // targets are float32, of the output's shape
    TARSIA_LOSS_CROSS_ENTROPY = 1,        // the same: distributions
    TARSIA_LOSS_SPARSE_CROSS_ENTROPY = 2, // int32 class numbers, without the last axis
} tarsia_loss;

typedef enum tarsia_reduction {
    TARSIA_REDUCTION_MEAN = 0, // of the batch's losses
    TARSIA_REDUCTION_SUM = 1,
} tarsia_reduction;

// Both are in Keras's formulation.
typedef enum tarsia_optimizer {
    TARSIA_OPTIMIZER_SGD = 0,
    TARSIA_OPTIMIZER_ADAM = 1,
} tarsia_optimizer;

// Which parameters are trained: those that any of the first four members selects. If none is given,
// that is all of them, or with a fresh head only the head's.
//
// In a pattern, * stands for any text. It is tried on a parameter's name and on the name of its
// node's output, and one that matches nothing is an error.
typedef struct tarsia_trainable {
    bool all;
    // And, if those have no parameters, the last one that has. In an ONNX model it counts layers:
    // nodes with weights or scales, each with the biases that follow it.
    size_t last_operators;
    tarsia_id_list nodes;
    const char *const *patterns;
    size_t pattern_count;
    bool biases_only; // narrows the selection, but for a fresh head
    // The uses of a constant are separate parameters, unless one of these matches its name.
    const char *const *tied_patterns;
    size_t tied_pattern_count;
} tarsia_trainable;

// For the `output` option: the loss is on each output, and their sum is what is trained for.
#define TARSIA_ALL_OUTPUTS SIZE_MAX

// A member that is zero takes its default. Nothing that the options point to is needed after the
// call that takes them.
typedef struct tarsia_train_options {
    // Its threads, backends, isa, signature, shapes, profile, memory, arena_budget, fusion,
    // cache_bytes, placement (with no rules about nodes), observer and executor count. A shape
    // includes the batch axis, whose size does not matter.
    tarsia_options run;
    size_t output; // the one that the loss is on, or TARSIA_ALL_OUTPUTS
    tarsia_loss loss;
    tarsia_reduction reduction;
    int32_t batch_size; // the most samples in a step; default 32
    // The samples that are computed at once. The default follows from the memory goal, and not from
    // the threads. Results differ only by rounding.
    int32_t micro_batch_size;

    tarsia_optimizer optimizer;
    float learning_rate; // default 0.01 for SGD and 0.001 for Adam
    float momentum;      // SGD's
    float beta1;         // Adam's; default 0.9
    float beta2;         // default 0.999
    float epsilon;       // default 1e-7
    float weight_decay;  // each step first takes away this times the rate of every parameter
    float clip_norm;     // the most that all gradients' joint norm may be; default: no limit

    tarsia_trainable trainable;
    // Puts a fresh float head with a softmax over this many classes on the output, in place of a
    // classifier's last layer. The head's weights start at zero. Not with TARSIA_ALL_OUTPUTS.
    int32_t classes;
    // For all but a fresh head, if there is one. The default is 0.1, or 1 from scratch.
    float pretrained_rate_factor;
    // Trainable weights start at seeded random values, biases at 0 and scales at 1.
    bool from_scratch;
    uint64_t seed;

    bool keep_gradients; // see tarsia_trainer_gradient
    // The trainer describes itself and its memory, but takes none and cannot run.
    bool plan_only;
    // If not zero, a layer without a bias is given none. It is as wide as a reserved member.
    uintptr_t no_added_biases;
    void *reserved[15]; // zero: room for later options
} tarsia_train_options;

TARSIA_API tarsia_status tarsia_trainer_create(tarsia_model *model,
                                               const tarsia_train_options *options,
                                               tarsia_trainer **trainer, tarsia_error *error);

// Accepts NULL.
TARSIA_API void tarsia_trainer_destroy(tarsia_trainer *trainer);

// ---- Describing. A number out of range gives NULL. ----

// With the defaults filled in, the present learning rate, the micro-batch size that was chosen, and
// no pointers.
TARSIA_API const tarsia_train_options *tarsia_trainer_options(const tarsia_trainer *trainer);

// These describe one sample: their shapes have no batch axis.
TARSIA_API size_t tarsia_trainer_input_count(const tarsia_trainer *trainer);
TARSIA_API const tarsia_tensor *tarsia_trainer_input(const tarsia_trainer *trainer, size_t index);
TARSIA_API const tarsia_tensor *tarsia_trainer_target(const tarsia_trainer *trainer);
TARSIA_API const tarsia_tensor *tarsia_trainer_prediction(const tarsia_trainer *trainer);

// The same for each output that has a loss, in the model's order. The two above are for the first.
TARSIA_API size_t tarsia_trainer_output_count(const tarsia_trainer *trainer);
TARSIA_API const tarsia_tensor *tarsia_trainer_output_target(const tarsia_trainer *trainer,
                                                             size_t index);
TARSIA_API const tarsia_tensor *tarsia_trainer_output_prediction(const tarsia_trainer *trainer,
                                                                 size_t index);

// The program for one micro-batch: forward, backward and the updates. Its state is the parameters,
// the optimizer's moments, and any sums of gradients.
TARSIA_API const tarsia_program *tarsia_trainer_program(const tarsia_trainer *trainer);

// As that program's, but for all that the model and the trainer take, evaluation included. What
// planning briefly needs comes on top, so loading_bytes is 0.
TARSIA_API const tarsia_memory *tarsia_trainer_memory(const tarsia_trainer *trainer);

// How many forward nodes run a second time, so that their results need not be kept.
TARSIA_API size_t tarsia_trainer_recomputed_nodes(const tarsia_trainer *trainer);

// As tarsia_session_step_time, for the last micro-batch that was trained on.
TARSIA_API const tarsia_step_time *tarsia_trainer_step_time(const tarsia_trainer *trainer,
                                                            size_t step);

typedef enum tarsia_parameter_role {
    TARSIA_PARAMETER_WEIGHT = 0,
    TARSIA_PARAMETER_BIAS = 1,
    TARSIA_PARAMETER_SCALE = 2,
} tarsia_parameter_role;

// Its values are float32, in the layout of the model's graph. For an ONNX model that may not be the
// file's: a filter has its input channels last.
typedef struct tarsia_parameter {
    const char *name; // unique
    tarsia_shape shape;
    tarsia_parameter_role role;
    // Its first use in the model's subgraph. A fresh head's node has a number beyond the model's.
    int32_t node;
    size_t input;
    bool is_fresh; // it belongs to a fresh head
} tarsia_parameter;

// The trainable ones, in the model's order.
TARSIA_API size_t tarsia_trainer_parameter_count(const tarsia_trainer *trainer);
TARSIA_API const tarsia_parameter *tarsia_trainer_parameter(const tarsia_trainer *trainer,
                                                            size_t index);

// ---- Training ----

// Samples lie one after another, and are aligned to their element size.
typedef struct tarsia_batch {
    size_t count;
    const void *const *inputs; // one for each input
    const void *targets;
    float *predictions; // if not NULL, receives them as they are before the update
    // If not NULL, the numbers by which a message names the samples.
    const size_t *sample_numbers;
} tarsia_batch;

// Updates the parameters from 1 to batch_size samples. `loss`, which may be NULL, is from before
// the update. A class out of range is TARSIA_INVALID_ARGUMENT, and a loss or a clipped norm that is
// not finite is TARSIA_DIVERGED; the parameters and the optimizer are then unchanged.
TARSIA_API tarsia_status tarsia_trainer_step(tarsia_trainer *trainer, const tarsia_batch *batch,
                                             double *loss, tarsia_error *error);

// Gives the loss and the predictions for any number of samples, and changes nothing. Without
// targets the loss is 0.
TARSIA_API tarsia_status tarsia_trainer_evaluate(tarsia_trainer *trainer, const tarsia_batch *batch,
                                                 double *loss, tarsia_error *error);

// One output's part of a batch.
typedef struct tarsia_batch_output {
    const void *targets;
    float *predictions; // may be NULL
    double loss;        // receives the output's own
} tarsia_batch_output;

// As the two above, which refuse a trainer with losses on several outputs. `outputs` has
// tarsia_trainer_output_count members, and is used in place of the batch's targets and predictions.
// `loss` is the sum of their losses.
TARSIA_API tarsia_status tarsia_trainer_step_outputs(tarsia_trainer *trainer,
                                                     const tarsia_batch *batch,
                                                     tarsia_batch_output *outputs, double *loss,
                                                     tarsia_error *error);
TARSIA_API tarsia_status tarsia_trainer_evaluate_outputs(tarsia_trainer *trainer,
                                                         const tarsia_batch *batch,
                                                         tarsia_batch_output *outputs, double *loss,
                                                         tarsia_error *error);

// For the steps that follow. It may be 0.
TARSIA_API tarsia_status tarsia_trainer_set_learning_rate(tarsia_trainer *trainer, float rate,
                                                          tarsia_error *error);

// How many updates have been made.
TARSIA_API uint64_t tarsia_trainer_step_count(const tarsia_trainer *trainer);

// A parameter's values, which each step changes in place.
TARSIA_API const float *tarsia_trainer_values(const tarsia_trainer *trainer, size_t parameter);

// `count` is that of the parameter's elements.
TARSIA_API tarsia_status tarsia_trainer_set_values(tarsia_trainer *trainer, size_t parameter,
                                                   const float *values, size_t count,
                                                   tarsia_error *error);

// The last step's gradient, before clipping. NULL without the keep_gradients option.
TARSIA_API const float *tarsia_trainer_gradient(const tarsia_trainer *trainer, size_t parameter);

// ---- Checkpoints ----

// Where the caller stands in its data. The trainer only stores it.
typedef struct tarsia_data_order {
    uint64_t sample_count;
    uint64_t fingerprint; // of whatever else decides the order
    uint64_t seed;
    uint64_t epoch;    // how many are complete
    uint64_t position; // how many samples of the next have been used
} tarsia_data_order;

// Writes the parameters, the optimizer's state, the step count and `order`, which may be NULL. It
// fails with TARSIA_DIVERGED, before it writes anything, if any value is not finite.
TARSIA_API tarsia_status tarsia_trainer_save(const tarsia_trainer *trainer,
                                             const tarsia_data_order *order,
                                             tarsia_write_function write, void *context,
                                             tarsia_error *error);

// The checkpoint must be whole, and from the same model, parameters and optimizer. If it is not,
// nothing changes. `order` may be NULL.
TARSIA_API tarsia_status tarsia_trainer_restore_file(tarsia_trainer *trainer, const char *path,
                                                     tarsia_data_order *order, tarsia_error *error);
TARSIA_API tarsia_status tarsia_trainer_restore_buffer(tarsia_trainer *trainer, const void *bytes,
                                                       size_t size, tarsia_data_order *order,
                                                       tarsia_error *error);

// ---- Model files ----

// All zeros, or a NULL pointer to the options, changes nothing but the parameters and the head.
typedef struct tarsia_export_options {
    // "tflite" or "circle" for a model of either, and "onnx" for an ONNX one; default: the model's.
    const char *format;
    // They replace the labels of the output that is trained, which must be only one. A fresh head
    // drops the old ones anyway.
    const char *const *labels;
    size_t label_count;
    // If its count is not 0, it replaces that of the first input.
    tarsia_normalization normalization;
    // Stores the trainer's options and these epochs, which makes a .circle file a circle+ one.
    // An ONNX model refuses it.
    bool with_training_options;
    int32_t epochs;
    void *reserved[8]; // zero: room for later options
} tarsia_export_options;

// Writes a copy of the model's file with the present parameters, in float32; but an ONNX layer that
// computes in another type keeps that. External data is written into the copy.
TARSIA_API tarsia_status tarsia_trainer_export(const tarsia_trainer *trainer,
                                               const tarsia_export_options *options,
                                               tarsia_write_function write, void *context,
                                               tarsia_error *error);

// Sets `*is_found` to whether the model is a circle+ one, and then replaces the options that it
// states, and `*epochs`. They may point into the model.
TARSIA_API tarsia_status tarsia_model_train_options(const tarsia_model *model,
                                                    tarsia_train_options *options, int32_t *epochs,
                                                    bool *is_found, tarsia_error *error);

#ifdef __cplusplus
}
#endif

#endif
