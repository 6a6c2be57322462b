// What training says of itself, for people and as JSON.
#include <inttypes.h>
#include <math.h>

#include "commands/train/training.h"
#include "common/meters.h"
#include "model/overview.h"
#include "model/steps.h"

enum {
    // A longer list is cut to this many at each end.
    LISTED_AT_EACH_END = 6,
    LISTED_CLASSES = 12,
    NAME_BYTES = 64,
};

static const char *const role_names[] = {
    [TARSIA_PARAMETER_WEIGHT] = "weight",
    [TARSIA_PARAMETER_BIAS] = "bias",
    [TARSIA_PARAMETER_SCALE] = "scale",
};

static const char *name_of_loss(tarsia_loss loss) {
    return loss_name(loss == TARSIA_LOSS_MSE ? TARSIA_LOSS_MSE : TARSIA_LOSS_CROSS_ENTROPY);
}

static uint64_t count_values(const tarsia_trainer *trainer) {
    uint64_t count = 0;
    for (size_t index = 0; index < tarsia_trainer_parameter_count(trainer); index++) {
        count += tarsia_shape_elements(&tarsia_trainer_parameter(trainer, index)->shape);
    }
    return count;
}

// Parameters are in the model's order, so a fresh head's come last.
static bool has_two_rates(const tarsia_trainer *trainer) {
    return tarsia_trainer_options(trainer)->classes != 0 &&
           !tarsia_trainer_parameter(trainer, 0)->is_fresh;
}

static double median_step_ms(struct history *history) {
    return history->step_count == 0 ? NAN : percentile(history->step_ms, history->step_count, 0.5);
}

// ---- For people ----

static void print_parameter(const tarsia_parameter *parameter, bool is_whole) {
    struct phrase place = {""};
    struct phrase name;
    if (parameter->is_fresh) {
        phrase_append(&place, "fresh");
    } else {
        phrase_append(&place, "node %d", (int)parameter->node);
    }
    copy_printable(name.text, is_whole ? sizeof(name.text) : NAME_BYTES, parameter->name);
    printf("  %-10s%-8s%-15s %s\n", place.text, role_names[parameter->role],
           shape_phrase(&parameter->shape, 0).text, name.text);
}

static void print_parameters(const struct training *training) {
    const size_t count = tarsia_trainer_parameter_count(training->trainer);
    const size_t shown = (size_t)2 * LISTED_AT_EACH_END;
    const bool is_whole = training->arguments->is_given[KEY_LIST_PARAMETERS];
    const size_t hidden = is_whole || count <= shown + 1 ? 0 : count - shown;
    printf("trainable   %s values in %zu parameter%s\n",
           count_phrase(count_values(training->trainer)).text, count, plural(count));
    for (size_t index = 0; index < count; index++) {
        if (index == LISTED_AT_EACH_END && hidden > 0) {
            printf("  and %zu more, which --list-parameters shows\n", hidden);
            index += hidden;
        }
        print_parameter(tarsia_trainer_parameter(training->trainer, index), is_whole);
    }
}

void print_trainer(const struct training *training) {
    const tarsia_train_options *options = tarsia_trainer_options(training->trainer);
    const size_t recomputed = tarsia_trainer_recomputed_nodes(training->trainer);
    print_parameters(training);
    printf("method      %s, %s at a rate of %g", name_of_loss(options->loss),
           optimizer_name(options->optimizer), (double)training->rate);
    if (has_two_rates(training->trainer)) {
        printf(" for the head and %g for the rest",
               (double)(training->rate * options->pretrained_rate_factor));
    }
    if (training->schedule != SCHEDULE_CONSTANT) {
        printf(", with a %s fall", schedule_name(training->schedule));
    }
    printf("\nbatches     of %d, in micro-batches of %d, with %zu node%s recomputed\n",
           (int)options->batch_size, (int)options->micro_batch_size, recomputed,
           plural(recomputed));
}

static void print_data(const struct training *training) {
    static const char *const variations[] = {"", ", flipped", ", cropped", ", flipped and cropped"};
    const size_t count = training->trained.count;
    printf("data        %zu %s%s%s", count, training->data.is_folder ? "image" : "sample",
           plural(count), variations[training->augmentation]);
    if (training->held_out.count > 0) {
        printf("; %zu more for validation", training->held_out.count);
    }
    printf("\n");
    for (size_t index = 0; index < training->class_count && index < LISTED_CLASSES; index++) {
        printf("%s%s", index == 0 ? "classes     " : ", ",
               printable(training->class_names[index]).text);
    }
    if (training->class_count > LISTED_CLASSES) {
        printf(" and %zu more", training->class_count - LISTED_CLASSES);
    }
    printf("%s", training->class_count > 0 ? "\n" : "");
}

void print_training_start(const struct training *training) {
    const tarsia_memory *memory = tarsia_trainer_memory(training->trainer);
    print_trainer(training);
    print_data(training);
    printf("memory      %s of arena, %s of state, %s in all (%s)\n",
           bytes_phrase(memory->arena_bytes).text, bytes_phrase(memory->state_bytes).text,
           bytes_phrase(memory->total_bytes).text,
           target_phrase(tarsia_trainer_program(training->trainer)).text);
    // They are of no use once the training is over.
    for (size_t index = 0; note_at(index) != NULL; index++) {
        printf("note        %s\n", note_at(index));
    }
    forget_notes_after(0);
    printf("\n");
    fflush(stdout);
}

static struct phrase score_phrase(struct score score) {
    struct phrase phrase = {""};
    phrase_append(&phrase, "loss %#.4g", score.loss);
    if (!isnan(score.accuracy)) {
        phrase_append(&phrase, ", accuracy %.2f%%", 100 * score.accuracy);
    }
    return phrase;
}

void print_epoch(const struct training *training, const struct epoch_record *epoch) {
    printf("epoch %" PRIu64 "/%d: %s", epoch->number, (int)training->epochs,
           score_phrase(epoch->trained).text);
    if (training->held_out.count > 0) {
        printf("; validation %s", score_phrase(epoch->validation).text);
    }
    printf(" (%.1f s)\n", epoch->seconds);
    fflush(stdout);
}

void print_training_end(const struct training *training, struct history *history) {
    const struct arguments *arguments = training->arguments;
    printf("%s", history->epoch_count > 0 ? "\n" : "");
    if (history->profile.run_count > 0) {
        profile_print(&history->profile);
    }
    if (history->step_count > 0) {
        printf("trained     %zu step%s, with a median of %.3f ms; the process peaked at %s\n",
               history->step_count, plural(history->step_count), median_step_ms(history),
               bytes_phrase(peak_resident_bytes()).text);
    } else {
        printf("trained     no steps, as no epochs were left\n");
    }
    if (training->held_out.count > 0) {
        printf("validation  %s\n", score_phrase(history->validation).text);
    }
    if (arguments->output_file != NULL) {
        printf("wrote       %s\n", printable(arguments->output_file).text);
    } else if (arguments->train.checkpoint == NULL) {
        printf("wrote       no model, as there is no -o\n");
    }
}

// ---- JSON ----

void json_trainer_members(struct json *json, const struct training *training) {
    const tarsia_trainer *trainer = training->trainer;
    const tarsia_train_options *options = tarsia_trainer_options(trainer);
    json_string(json, "loss", name_of_loss(options->loss));
    json_string(json, "optimizer", optimizer_name(options->optimizer));
    json_real(json, "learning_rate", training->rate);
    json_real(json, "pretrained_learning_rate",
              has_two_rates(trainer) ? training->rate * options->pretrained_rate_factor : NAN);
    json_string(json, "schedule", schedule_name(training->schedule));
    json_integer(json, "batch_size", options->batch_size);
    json_integer(json, "micro_batch_size", options->micro_batch_size);
    json_count(json, "recomputed_nodes", tarsia_trainer_recomputed_nodes(trainer));
    json_count(json, "trainable_values", count_values(trainer));
    json_begin_array(json, "trainable");
    for (size_t index = 0; index < tarsia_trainer_parameter_count(trainer); index++) {
        const tarsia_parameter *parameter = tarsia_trainer_parameter(trainer, index);
        json_begin_object(json, NULL);
        json_tensor_members(
            json, &(tarsia_tensor){parameter->name, TARSIA_FLOAT32, .shape = parameter->shape});
        json_string(json, "role", role_names[parameter->role]);
        json_index(json, "node", parameter->is_fresh ? TARSIA_NONE : parameter->node);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_validation_members(struct json *json, struct score score) {
    json_real(json, "validation_loss", score.loss);
    json_real(json, "validation_accuracy", score.accuracy);
}

static void json_history_members(struct json *json, struct history *history) {
    json_count(json, "first_step", history->first_step);
    json_begin_array(json, "step_losses");
    for (size_t step = 0; step < history->step_count; step++) {
        json_real(json, NULL, history->losses[step]);
    }
    json_end_array(json);
    json_real(json, "median_step_ms", median_step_ms(history));
    json_begin_array(json, "epochs");
    for (size_t index = 0; index < history->epoch_count; index++) {
        const struct epoch_record *epoch = &history->epochs[index];
        json_begin_object(json, NULL);
        json_count(json, "epoch", epoch->number);
        json_real(json, "loss", epoch->trained.loss);
        json_real(json, "accuracy", epoch->trained.accuracy);
        json_validation_members(json, epoch->validation);
        json_real(json, "seconds", epoch->seconds);
        json_end_object(json);
    }
    json_end_array(json);
    json_validation_members(json, history->validation);
    if (history->profile.run_count > 0) {
        profile_write_members(&history->profile, json);
    }
}

void print_training_json(const struct training *training, struct history *history) {
    struct json json = {.stream = stdout};
    json_begin_object(&json, NULL);
    json_history_members(&json, history);
    json_count(&json, "samples", training->trained.count);
    json_count(&json, "validation_samples", training->held_out.count);
    json_begin_array(&json, "labels");
    for (size_t index = 0; index < training->class_count; index++) {
        json_string(&json, NULL, training->class_names[index]);
    }
    json_end_array(&json);
    json_trainer_members(&json, training);
    json_memory_members(&json, tarsia_trainer_program(training->trainer),
                        tarsia_trainer_memory(training->trainer));
    json_count(&json, "peak_rss_bytes", peak_resident_bytes());
    json_notes(&json);
    json_end_object(&json);
}
