// Chooses samples, and feeds them to a session.
#include <stdlib.h>

#include "commands/quantize/quantize.h"
#include "common/allocation.h"
#include "common/chance.h"
#include "common/elements.h"
#include "data/archive.h"
#include "data/labels.h"

// ---- Shapes ----

bool feed_open(struct entry *entry, const struct data_arguments *paths, struct feed *feed) {
    if (paths->inputs.count == 0) {
        return true;
    }
    bool done = dataset_open_samples(entry, paths, &feed->data);
    for (size_t index = 0; done && index < entry->input_count; index++) {
        done = dataset_shape_input(&feed->data, entry, index, true);
    }
    return done;
}

void feed_close(struct feed *feed) {
    dataset_close(&feed->data);
    free(feed->numbers);
}

// A model with a fixed batch takes several samples at once, unless each is a whole batch.
static size_t find_batch(const struct dataset *data, const tarsia_program *program) {
    const int32_t batch = tarsia_program_input(program, 0)->shape.dimensions[0];
    for (size_t index = 0; index < data->entry->input_count; index++) {
        const tarsia_shape *input = &tarsia_program_input(program, index)->shape;
        const size_t elements = tarsia_shape_elements(&data->sources[index].file.sample.shape);
        if (input->rank < 2 || input->dimensions[0] != batch || batch == 0 ||
            (!data->is_folder && elements == tarsia_shape_elements(input))) {
            return 1;
        }
    }
    return (size_t)batch;
}

// ---- Targets ----

static bool read_class_names(const struct entry *entry, struct labels *labels) {
    if (entry->arguments->labels != NULL) {
        return labels_read(entry->arguments->labels, labels);
    }
    struct contents file = {0};
    tarsia_tensor_info info;
    if (tarsia_model_describe_output(entry->model, entry->subgraph, 0, &info, NULL) == TARSIA_OK &&
        info.label_file[0] != '\0' && archive_read(entry->model, info.label_file, &file) &&
        labels_parse(&file, labels) != NULL) {
        labels->count = 0;
    }
    free(file.bytes);
    return true;
}

// Sub-folders are targets if the labels name them all, which --labels must.
static bool bind_folders(struct feed *feed) {
    struct dataset *data = &feed->data;
    struct labels labels = {0};
    size_t skipped = 0;
    bool done = read_class_names(data->entry, &labels);
    feed->has_targets =
        done && data->positions == 1 && data->photos.loose_count == 0 &&
        labels_fit(&labels, data->classes, &skipped) &&
        photos_number_by(&data->photos, labels.names + skipped, data->classes) == NULL;
    if (done && !feed->has_targets && data->entry->arguments->labels != NULL) {
        done = FAIL("%s: expected a label for each of the output's %zu classes, and every image of "
                    "%s in a sub-folder that one names",
                    data->entry->arguments->labels, data->classes, data->photos.path);
    }
    labels_release(&labels);
    return done;
}

static bool bind_targets(struct feed *feed, const tarsia_program *program) {
    struct dataset *data = &feed->data;
    const tarsia_tensor *output = tarsia_program_output(program, 0);
    const tarsia_shape shape = output != NULL ? output->shape : (tarsia_shape){0};
    const size_t elements = tarsia_shape_elements(&shape) / feed->batch;
    data->classes = elements == 0 || shape.rank == 0 ? 1 : (size_t)shape.dimensions[shape.rank - 1];
    data->positions = elements / data->classes;
    if (data->is_folder) {
        return bind_folders(feed);
    }
    feed->has_targets = data->targets.path != NULL;
    const size_t found = tarsia_shape_elements(&data->targets.sample.shape);
    data->has_class_numbers = found == data->positions;
    return !feed->has_targets ||
           (data->classes > 1 && data->positions > 0 &&
            (data->has_class_numbers || found == elements)) ||
           FAIL("%s: expected class numbers or one-hot rows for an output of class scores, found "
                "targets of %s for an output of %s",
                data->targets.path, shape_phrase(&data->targets.sample.shape, 0).text,
                shape_phrase(&shape, 0).text);
}

bool feed_classes(const struct feed *feed, size_t place, int32_t *classes) {
    const struct dataset *data = &feed->data;
    if (data->is_folder || data->has_class_numbers) {
        return read_classes(data, feed->numbers[place], classes);
    }
    const bool done = sample_file_read(&data->targets, feed->numbers[place]);
    for (size_t position = 0; done && position < data->positions; position++) {
        classes[position] = (int32_t)element_find_largest(
            &data->targets.sample, data->targets.values, position * data->classes, data->classes);
    }
    return done;
}

// ---- Samples ----

bool feed_bind(struct feed *feed, const tarsia_program *program, size_t limit) {
    struct dataset *data = &feed->data;
    if (data->entry == NULL) {
        return true;
    }
    feed->batch = find_batch(data, program);
    for (size_t index = 0; index < data->entry->input_count; index++) {
        tarsia_tensor *input = &data->sources[index].input;
        *input = *tarsia_program_input(program, index);
        input->shape.dimensions[0] /= (int32_t)feed->batch;
    }
    feed->count = data->count < limit ? data->count : limit;
    feed->numbers = allocate(data->count, sizeof(*feed->numbers));
    for (size_t number = 0; number < data->count; number++) {
        feed->numbers[number] = number;
    }
    // Data sets are often sorted by class, but a stream must stay in order.
    const bool is_stream = tarsia_program_memory(program)->state_bytes != 0 &&
                           !data->entry->arguments->is_given[KEY_RESET_STATE];
    if (feed->count < data->count && !is_stream) {
        shuffle(feed->numbers, data->count, 0);
    }
    return dataset_bind_samples(data) && bind_targets(feed, program);
}

bool feed_fill(const struct feed *feed, size_t run, tarsia_session *session) {
    const size_t note_count = count_notes();
    bool done = true;
    for (size_t index = 0; done && index < feed->data.entry->input_count; index++) {
        unsigned char *input = tarsia_session_input_data(session, index);
        const size_t bytes = tarsia_tensor_bytes(&feed->data.sources[index].input);
        for (size_t row = 0; done && row < feed->batch; row++) {
            const size_t number = feed->numbers[(run * feed->batch + row) % feed->count];
            done =
                read_sample(&feed->data, index, number, (struct variation){0}, input + row * bytes);
        }
    }
    forget_notes_after(note_count);
    return done;
}

bool feed_run(const struct feed *feed, size_t run, tarsia_session *session) {
    tarsia_error error;
    const bool resets = feed->data.entry->arguments->is_given[KEY_RESET_STATE];
    return ((!resets || tarsia_session_reset(session, &error) == TARSIA_OK) &&
            tarsia_session_run(session, &error) == TARSIA_OK) ||
           FAIL("sample %zu: %s", feed->numbers[run * feed->batch], error.message);
}
