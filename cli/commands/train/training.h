// What `tarsia train` and its plan work with: a trainer, its data, and where it stands.
#ifndef TARSIA_CLI_TRAINING_H
#define TARSIA_CLI_TRAINING_H

#include "data/labels.h"
#include "model/dataset.h"
#include "model/profile.h"

// Some of a data set's samples, in its order.
struct subset {
    const struct dataset *data;
    size_t *numbers;
    size_t count;
};

struct training {
    const struct arguments *arguments;
    struct entry entry;
    struct dataset data; // all zeros if a plan has none
    struct dataset validation_data;
    struct subset trained;
    struct subset held_out;

    struct labels labels;
    const char *const *class_names; // NULL if the model is to keep its own
    size_t class_count;

    tarsia_trainer *trainer;
    float rate; // before the schedule
    enum schedule schedule;
    int32_t epochs;
    enum augmentation augmentation;
    tarsia_data_order order;
};

// ---- training.c ----

// Close it even if this fails.
bool training_open(const struct arguments *arguments, bool plan_only, struct training *training);
void training_close(struct training *training);

// ---- training_output.c ----

// The output that the loss is on.
struct trained_output {
    size_t index;
    tarsia_type type;
    size_t elements; // for each sample
    size_t last_axis;
    bool is_softmax;
};

bool find_trained_output(const struct entry *entry, struct trained_output *output);

// ---- training_options.c ----

// From the defaults, a circle+ model and the arguments. Also sets the rate, schedule and epochs.
bool choose_train_options(struct training *training, const struct trained_output *output,
                          tarsia_train_options *options);

// ---- training_files.c ----

// That no file to be written is one that is read, or is written twice.
bool check_training_outputs(const struct training *training);

// That the checkpoint and the results can be made and written.
bool try_training_outputs(const struct training *training);

// Sets the order, from the checkpoint if there is one.
bool resume_training(struct training *training);

bool save_checkpoint(const struct training *training);

// The model and the gradients, as far as they are asked for.
bool write_training_results(const struct training *training, bool has_gradients);

// ---- training_report.c ----

// Means over the samples; NaN where there is none.
struct score {
    double loss;
    double accuracy;
};

struct epoch_record {
    uint64_t number; // from 1
    struct score trained;
    struct score validation;
    double seconds;
};

// Of this run alone, if it was resumed.
struct history {
    uint64_t first_step;
    double *losses;
    double *step_ms;
    size_t step_count;
    size_t step_capacity;
    struct epoch_record *epochs;
    size_t epoch_count;
    struct score validation; // of the final weights
    struct profile profile;
};

// The parameters, the loss, the optimizer and the batches.
void print_trainer(const struct training *training);
void json_trainer_members(struct json *json, const struct training *training);

void print_training_start(const struct training *training);
void print_epoch(const struct training *training, const struct epoch_record *epoch);

// These sort the steps' times.
void print_training_end(const struct training *training, struct history *history);
void print_training_json(const struct training *training, struct history *history);

#endif
