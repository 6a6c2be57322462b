// tarsia train
//
// The order, the augmentation and the rate depend only on what a checkpoint holds, so a resumed run
// repeats the steps that it lost exactly.
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "commands/train/training.h"
#include "common/allocation.h"
#include "common/chance.h"
#include "common/meters.h"
#include "common/progress.h"

enum {
    // Little to lose, and seldom enough to spare flash memory.
    CHECKPOINT_MS = 60000,
    SECONDS_PER_MINUTE = 60,
};

enum purpose {
    FOR_ORDER,
    FOR_AUGMENTATION,
};

struct loop {
    struct training *training;
    struct history history;
    struct batch batch;
    size_t batch_size;
    size_t *numbers; // this epoch's order
    struct progress progress;
    double start_ms;
    double start_share; // of the whole run
    double saved_ms;
};

// Sums over samples.
struct tally {
    double loss;
    double right;
    size_t count;
};

// ---- Saving and interruption ----

// The last update may have ruined the weights, which no step has yet seen. Such weights must not
// replace a good checkpoint, so some of the samples at hand are tried.
static bool check_last_update(const struct loop *loop) {
    tarsia_trainer *trainer = loop->training->trainer;
    const size_t most = (size_t)tarsia_trainer_options(trainer)->micro_batch_size;
    tarsia_batch batch = loop->batch.view;
    batch.count = batch.count < most ? batch.count : most;
    double loss = 0;
    tarsia_error error;
    if (batch.count > 0 &&
        !succeeded(tarsia_trainer_evaluate(trainer, &batch, &loss, &error), &error)) {
        return false;
    }
    return isfinite(loss) ||
           FAIL("after step %" PRIu64 ": expected a finite loss, found %g; lower the learning rate",
                tarsia_trainer_step_count(trainer), fabs(loss));
}

static bool save(struct loop *loop) {
    const bool done = loop->training->arguments->train.checkpoint == NULL ||
                      (check_last_update(loop) && save_checkpoint(loop->training));
    loop->saved_ms = now_ms();
    return done;
}

static volatile sig_atomic_t is_interrupted;

static void interrupt(int number) {
    (void)number;
    is_interrupted = 1;
}

// A second signal ends the process at once. One that the shell has us ignore stays ignored.
static void catch_signal(int number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN) {
        action = (struct sigaction){.sa_handler = interrupt,
                                    .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
        sigemptyset(&action.sa_mask);
        sigaction(number, &action, NULL);
    }
}

static bool check_interruption(struct loop *loop) {
    const struct training *training = loop->training;
    return is_interrupted == 0 ||
           (save(loop) && FAIL("interrupted after step %" PRIu64
                               ", which is saved in %s; the same command goes on from there",
                               tarsia_trainer_step_count(training->trainer),
                               training->arguments->train.checkpoint));
}

// ---- Measuring ----

static void add_to_tally(struct tally *tally, const struct loop *loop, const struct dataset *data,
                         double loss) {
    const size_t count = loop->batch.view.count;
    const bool is_mean = tarsia_trainer_options(data->trainer)->reduction == TARSIA_REDUCTION_MEAN;
    tally->loss += is_mean ? loss * (double)count : loss;
    tally->right += batch_count_right(&loop->batch, data);
    tally->count += count;
}

static struct score score_of(const struct loop *loop, struct tally tally) {
    if (tally.count == 0) {
        return (struct score){NAN, NAN};
    }
    const double count = (double)tally.count;
    return (struct score){tally.loss / count,
                          loop->batch.view.predictions != NULL ? tally.right / count : NAN};
}

static size_t next_batch_size(const struct loop *loop, size_t rest) {
    return rest < loop->batch_size ? rest : loop->batch_size;
}

static bool validate(struct loop *loop) {
    const struct training *training = loop->training;
    const struct subset *samples = &training->held_out;
    struct tally tally = {0};
    while (tally.count < samples->count) {
        const size_t count = next_batch_size(loop, samples->count - tally.count);
        double loss = 0;
        tarsia_error error;
        if (!check_interruption(loop) ||
            !batch_fill(&loop->batch, samples->data, samples->numbers + tally.count, count,
                        (struct variation){0}) ||
            !succeeded(tarsia_trainer_evaluate(training->trainer, &loop->batch.view, &loss, &error),
                       &error)) {
            return false;
        }
        add_to_tally(&tally, loop, samples->data, loss);
        progress_show(&loop->progress, "validating", (double)tally.count / (double)samples->count,
                      "");
    }
    loop->history.validation = score_of(loop, tally);
    return true;
}

// ---- Steps ----

static double share_of_epoch(const struct training *training) {
    return (double)training->order.position / (double)training->order.sample_count;
}

static double share_of_run(const struct training *training) {
    return ((double)training->order.epoch + share_of_epoch(training)) / fmax(training->epochs, 1);
}

static float scheduled_rate(const struct training *training) {
    const struct train_arguments *train = &training->arguments->train;
    const double step = (double)tarsia_trainer_step_count(training->trainer) + 1;
    double factor = fmin(step / fmax(train->warmup_steps, 1), 1);
    if (training->schedule == SCHEDULE_LINEAR) {
        factor *= 1 - share_of_run(training);
    } else if (training->schedule == SCHEDULE_COSINE) {
        factor *= (1 + cos(acos(-1) * share_of_run(training))) / 2;
    }
    return (float)(training->rate * factor);
}

static uint64_t epoch_seed(const struct training *training, enum purpose purpose) {
    return mix(mix(mix(training->order.seed, 0), purpose), training->order.epoch);
}

static void record_step(struct loop *loop, double loss, double milliseconds) {
    struct history *history = &loop->history;
    size_t capacity = history->step_capacity;
    history->losses = make_room(history->losses, history->step_count, &capacity, sizeof(double));
    history->step_ms =
        make_room(history->step_ms, history->step_count, &history->step_capacity, sizeof(double));
    history->losses[history->step_count] = loss;
    history->step_ms[history->step_count++] = milliseconds;
    if (loop->training->arguments->profile) {
        profile_record_training(&history->profile, loop->training->trainer);
    }
}

static bool take_step(struct loop *loop, struct tally *tally) {
    struct training *training = loop->training;
    const size_t position = (size_t)training->order.position;
    const size_t count = next_batch_size(loop, training->trained.count - position);
    const struct variation variation = {training->augmentation,
                                        epoch_seed(training, FOR_AUGMENTATION)};
    tarsia_error error;
    if (!batch_fill(&loop->batch, &training->data, loop->numbers + position, count, variation) ||
        !succeeded(
            tarsia_trainer_set_learning_rate(training->trainer, scheduled_rate(training), &error),
            &error)) {
        return false;
    }
    double loss = 0;
    const double start = now_ms();
    if (!succeeded(tarsia_trainer_step(training->trainer, &loop->batch.view, &loss, &error),
                   &error)) {
        return false;
    }
    record_step(loop, loss, now_ms() - start);
    add_to_tally(tally, loop, &training->data, loss);
    training->order.position += count;
    if (training->order.position == training->order.sample_count) {
        training->order.epoch++;
        training->order.position = 0;
    }
    return true;
}

static bool save_if_due(struct loop *loop) {
    const struct training *training = loop->training;
    const uint64_t period = (uint64_t)training->arguments->train.checkpoint_steps;
    const bool is_due = training->order.position == 0 ||
                        now_ms() - loop->saved_ms >= CHECKPOINT_MS ||
                        (period != 0 && tarsia_trainer_step_count(training->trainer) % period == 0);
    return !is_due || save(loop);
}

static void show_progress(struct loop *loop, const struct tally *tally) {
    const struct training *training = loop->training;
    if (!loop->progress.is_terminal || training->order.position == 0) {
        return;
    }
    const double share = share_of_run(training);
    const double seconds =
        (now_ms() - loop->start_ms) / 1e3 * (1 - share) / (share - loop->start_share);
    struct phrase title = {""};
    struct phrase remark = {""};
    phrase_append(&title, "epoch %" PRIu64 "/%d", training->order.epoch + 1, (int)training->epochs);
    phrase_append(&remark, "loss %#.4g, %.0f:%02.0f left", score_of(loop, *tally).loss,
                  floor(seconds / SECONDS_PER_MINUTE), floor(fmod(seconds, SECONDS_PER_MINUTE)));
    progress_show(&loop->progress, title.text, share_of_epoch(training), remark.text);
}

// ---- Epochs ----

static bool run_epoch(struct loop *loop) {
    const struct training *training = loop->training;
    const uint64_t epoch = training->order.epoch;
    const double start = now_ms();
    memcpy(loop->numbers, training->trained.numbers, training->trained.count * sizeof(size_t));
    if (!training->arguments->is_given[KEY_NO_SHUFFLE]) {
        shuffle(loop->numbers, training->trained.count, epoch_seed(training, FOR_ORDER));
    }
    struct tally tally = {0};
    while (training->order.epoch == epoch) {
        if (!check_interruption(loop) || !take_step(loop, &tally) || !save_if_due(loop)) {
            return false;
        }
        show_progress(loop, &tally);
    }
    if (!validate(loop)) {
        return false;
    }
    struct history *history = &loop->history;
    const struct epoch_record record = {epoch + 1, score_of(loop, tally), history->validation,
                                        (now_ms() - start) / 1e3};
    history->epochs = reallocate(history->epochs, history->epoch_count + 1, sizeof(record));
    history->epochs[history->epoch_count++] = record;
    if (!training->arguments->json) {
        clear_status_line();
        print_epoch(training, &record);
    }
    return true;
}

static struct loop loop_make(struct training *training) {
    const tarsia_train_options *options = tarsia_trainer_options(training->trainer);
    const bool has_classes = training->data.has_class_numbers || options->loss != TARSIA_LOSS_MSE;
    struct loop loop = {
        .training = training,
        .history.first_step = tarsia_trainer_step_count(training->trainer),
        .batch = batch_make(&training->data, (size_t)options->batch_size, has_classes),
        .batch_size = (size_t)options->batch_size,
        .numbers = allocate(training->trained.count, sizeof(size_t)),
        .progress = progress_make(),
        .start_ms = now_ms(),
        .start_share = share_of_run(training),
        .saved_ms = now_ms(),
    };
    if (training->arguments->profile) {
        loop.history.profile = profile_make(tarsia_trainer_program(training->trainer));
    }
    return loop;
}

static void loop_release(struct loop *loop) {
    batch_release(&loop->batch);
    free(loop->numbers);
    free(loop->history.losses);
    free(loop->history.step_ms);
    free(loop->history.epochs);
    profile_release(&loop->history.profile);
}

static bool train(struct training *training) {
    const struct arguments *arguments = training->arguments;
    if (arguments->train.checkpoint != NULL) {
        catch_signal(SIGINT);
        catch_signal(SIGTERM);
    }
    if (!arguments->json) {
        print_training_start(training);
    }
    struct loop loop = loop_make(training);
    bool done = true;
    while (done && training->order.epoch < (uint64_t)training->epochs) {
        done = run_epoch(&loop);
    }
    done = done && (loop.history.epoch_count > 0 || validate(&loop)) && check_last_update(&loop) &&
           write_training_results(training, loop.history.step_count > 0);
    clear_status_line();
    if (done && arguments->json) {
        print_training_json(training, &loop.history);
    } else if (done) {
        print_training_end(training, &loop.history);
    }
    loop_release(&loop);
    return done;
}

bool command_train(const struct arguments *arguments) {
    struct training training;
    const bool done = training_open(arguments, false, &training) &&
                      try_training_outputs(&training) && resume_training(&training) &&
                      train(&training);
    training_close(&training);
    return done;
}
