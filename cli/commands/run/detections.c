#include "commands/run/detections.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/elements.h"

enum {
    // Suppression takes time with the square of this, and a threshold of 0 lets every box in.
    MOST_KEPT = 1000,
    // A share of the input's size stays below this, though it may pass 1.
    LARGEST_SHARE = 2,
};

// A box that overlaps a better one of its class by more than this is the same object again.
static const double most_overlap = 0.45;

struct reading {
    const struct runner *runner;
    const struct detector *detector;
    struct class_names names;
    bool has_background; // in the first column of scores
    bool is_in_pixels;   // of the input, and not in shares of its size
};

static double value_at(const struct reading *reading, enum detector_role role, size_t row,
                       size_t column) {
    const tarsia_session *session = reading->runner->session;
    const struct table *table = &reading->detector->tables[role];
    return element_real(tarsia_session_output(session, table->output),
                        tarsia_session_output_data(session, table->output),
                        table->first + row * table->row_step + column * table->column_step);
}

static double score_at(const struct reading *reading, size_t row, size_t column) {
    const double value = value_at(reading, ROLE_SCORES, row, column);
    return reading->detector->kind == DETECTOR_ANCHORED ? 1 / (1 + exp(-value)) : value;
}

// A table of scores may have a column for the background, and a list of labels a line for it.
static void name_classes(struct reading *reading, const struct labels *labels) {
    const struct detector *detector = reading->detector;
    const bool is_table = detector->columns > 1;
    const bool lacks_line = is_table && labels != NULL && labels->count + 1 == detector->columns &&
                            !is_background(labels->names[0]);
    const size_t output = detector->tables[ROLE_SCORES].output;
    reading->names = labels_align(labels, detector->class_count - lacks_line,
                                  tarsia_session_output(reading->runner->session, output)->name);
    reading->names.first = lacks_line;
    const char *first = class_name(reading->names, 0);
    reading->has_background =
        detector->has_softmax || lacks_line || (is_table && first != NULL && is_background(first));
}

// Unused rows are zeros, so those have no say.
static bool has_pixels(const struct reading *reading) {
    const enum detector_kind kind = reading->detector->kind;
    if (kind == DETECTOR_POSTPROCESSED || kind == DETECTOR_ANCHORED) {
        return kind == DETECTOR_ANCHORED;
    }
    size_t large = 0;
    size_t small = 0;
    for (size_t index = 0; index < reading->detector->rows * BOX_COORDINATES; index++) {
        const double value =
            value_at(reading, ROLE_BOXES, index / BOX_COORDINATES, index % BOX_COORDINATES);
        large += value > LARGEST_SHARE;
        small += value > 0 && value <= LARGEST_SHARE;
    }
    return large > small;
}

// In shares of the input's size.
static struct box box_at(const struct reading *reading, const struct scene *scene, size_t row) {
    double values[BOX_COORDINATES];
    for (size_t index = 0; index < BOX_COORDINATES; index++) {
        values[index] = value_at(reading, ROLE_BOXES, row, index);
    }
    const struct box box = box_from(values, reading->detector->order);
    const double width = reading->is_in_pixels ? (double)scene->layout.width : 1;
    const double height = reading->is_in_pixels ? (double)scene->layout.height : 1;
    const struct box shares = {box.left / width, box.top / height, box.right / width,
                               box.bottom / height};
    return add_anchor(&reading->detector->anchors, row, shares);
}

static void add_candidates(const struct reading *reading, const struct scene *scene, size_t row,
                           struct detections *found) {
    const struct detector *detector = reading->detector;
    const double threshold = reading->runner->entry.arguments->threshold;
    const struct box box = box_at(reading, scene, row);
    if (isnan(box.left + box.top + box.right + box.bottom) ||
        box_area(scene_place(scene, box)) == 0) {
        return;
    }
    for (size_t column = reading->has_background; column < detector->columns; column++) {
        const double score = score_at(reading, row, column);
        const double number = !has_role(detector, ROLE_CLASSES)
                                  ? (double)column
                                  : round(value_at(reading, ROLE_CLASSES, row, 0));
        if (score < threshold) {
            found->best_rejected = fmax(found->best_rejected, score);
        } else if (score >= threshold && number >= 0 && number <= INT32_MAX) {
            const struct ranked_class ranked = {(size_t)number,
                                                class_name(reading->names, (size_t)number), score};
            found->list =
                make_room(found->list, found->count, &found->capacity, sizeof(*found->list));
            found->list[found->count++] = (struct detection){ranked, box, row};
        }
    }
}

// Higher scores first, and then in the model's order.
static int compare_detections(const void *first, const void *second) {
    const struct detection *one = first;
    const struct detection *other = second;
    if (one->ranked.score != other->ranked.score) {
        return one->ranked.score > other->ranked.score ? -1 : 1;
    }
    if (one->row != other->row) {
        return one->row < other->row ? -1 : 1;
    }
    return (one->ranked.number > other->ranked.number) -
           (one->ranked.number < other->ranked.number);
}

static void suppress(struct detections *found) {
    size_t kept = 0;
    size_t index = 0;
    for (; index < found->count && kept < MOST_KEPT; index++) {
        const struct detection candidate = found->list[index];
        bool is_repeat = false;
        for (size_t better = 0; better < kept && !is_repeat; better++) {
            is_repeat = found->list[better].ranked.number == candidate.ranked.number &&
                        box_overlap(found->list[better].box, candidate.box) > most_overlap;
        }
        if (!is_repeat) {
            found->list[kept++] = candidate;
        }
    }
    if (index < found->count) {
        note("only the best %d boxes are kept", MOST_KEPT);
    }
    found->count = kept;
}

static void note_assumptions(const struct reading *reading, bool suppresses) {
    const struct detector *detector = reading->detector;
    const bool is_given = reading->runner->entry.arguments->is_given[KEY_BOXES];
    note("output %zu is read as boxes, in %s of the input%s and in the order %s (%s), and output "
         "%zu "
         "as their scores%s%s",
         detector->tables[ROLE_BOXES].output, reading->is_in_pixels ? "pixels" : "shares",
         detector->kind == DETECTOR_ANCHORED ? " from the centres of cells" : "",
         box_order_name(detector->order), is_given ? "as given" : "assumed: --boxes overrides it",
         detector->tables[ROLE_SCORES].output,
         reading->has_background ? ", with the background first" : "",
         suppresses ? "; overlapping boxes are suppressed" : "");
}

// A model that counts its boxes, or chooses their classes, has also suppressed the repeats.
static bool needs_suppression(const struct detector *detector) {
    return detector->kind != DETECTOR_POSTPROCESSED && !has_role(detector, ROLE_CLASSES) &&
           !has_role(detector, ROLE_COUNT);
}

struct detections read_detections(const struct runner *runner, const struct detector *detector,
                                  const struct scene *scene, const struct labels *labels) {
    struct reading reading = {.runner = runner, .detector = detector};
    name_classes(&reading, labels);
    reading.is_in_pixels = has_pixels(&reading);
    // The operator's count is of boxes, which may take several rows each, and its unused rows are
    // empty boxes.
    const double count = detector->kind == DETECTOR_POSTPROCESSED || !has_role(detector, ROLE_COUNT)
                             ? INFINITY
                             : round(value_at(&reading, ROLE_COUNT, 0, 0));
    struct detections found = {.list = allocate(0, sizeof(*found.list))};
    for (size_t row = 0; row < detector->rows && (double)row < count; row++) {
        add_candidates(&reading, scene, row, &found);
    }
    qsort(found.list, found.count, sizeof(*found.list), compare_detections);
    if (detector->kind != DETECTOR_POSTPROCESSED) {
        note_assumptions(&reading, needs_suppression(detector));
    }
    if (needs_suppression(detector)) {
        suppress(&found);
    }
    const struct arguments *arguments = runner->entry.arguments;
    if (arguments->is_given[KEY_TOP] && found.count > (size_t)arguments->top) {
        found.count = (size_t)arguments->top;
    }
    for (size_t index = 0; index < found.count; index++) {
        found.list[index].box = scene_place(scene, found.list[index].box);
    }
    return found;
}

void print_detections(const struct detections *detections, double threshold) {
    if (detections->count == 0) {
        printf("nothing found with a score of %g or more", threshold);
        if (detections->best_rejected > 0) {
            printf("; the best is %.4f", detections->best_rejected);
        }
        printf("\n");
        return;
    }
    printf("   score   left    top  right bottom  label\n");
    for (size_t index = 0; index < detections->count; index++) {
        const struct detection *found = &detections->list[index];
        printf("%8.4f %6.0f %6.0f %6.0f %6.0f  %s\n", found->ranked.score, found->box.left,
               found->box.top, found->box.right, found->box.bottom,
               class_phrase(&found->ranked, true).text);
    }
}

void json_detections(struct json *json, const struct detections *detections) {
    json_begin_array(json, "detections");
    for (size_t index = 0; index < detections->count; index++) {
        const struct detection *found = &detections->list[index];
        json_begin_object(json, NULL);
        json_class_members(json, &found->ranked, "score");
        json_begin_object(json, "box");
        json_real(json, "left", found->box.left);
        json_real(json, "top", found->box.top);
        json_real(json, "right", found->box.right);
        json_real(json, "bottom", found->box.bottom);
        json_end_object(json);
        json_end_object(json);
    }
    json_end_array(json);
}
