#include "commands/run/findings.h"

#include <stdlib.h>

#include "commands/run/canvas.h"
#include "commands/run/outputs.h"
#include "commands/run/overlay.h"
#include "common/writing.h"

enum {
    // So that a line of a folder's report stays a line.
    BRIEF_ITEMS = 5
};

// ---- Reading ----

// Metadata may hang a detector's labels on any of its outputs. NULL if there are none.
static const struct labels *find_labels(const struct rankings *rankings, size_t output) {
    if (rankings->given_labels.count > 0) {
        return &rankings->given_labels;
    }
    for (size_t index = 0; index < rankings->count; index++) {
        if ((output == NO_OUTPUT || output == index) &&
            rankings->outputs[index].own_labels.count > 0) {
            return &rankings->outputs[index].own_labels;
        }
    }
    return NULL;
}

// Features also come in grids, and a detector's table may happen to look like one, so in doubt only
// a grid of the input's own size is a mask.
static size_t find_mask_output(const struct runner *runner, const struct findings *findings,
                               bool resembles_detector, struct layout *grid) {
    const bool *is_given = runner->entry.arguments->is_given;
    const bool is_asked = is_given[KEY_DRAW] || is_given[KEY_THRESHOLD];
    if (!is_asked && !findings->is_brief) {
        return NO_OUTPUT;
    }
    for (size_t index = 0; index < findings->rankings.count; index++) {
        if (find_grid(runner, index, grid) &&
            ((is_asked && !resembles_detector) || grid->width == findings->scene.layout.width)) {
            return index;
        }
    }
    return NO_OUTPUT;
}

static bool refuse(const struct runner *runner, const char *option, const char *expected,
                   const struct phrase *problem) {
    struct phrase outputs = {""};
    for (size_t index = 0; index < tarsia_program_output_count(runner->program); index++) {
        phrase_append(&outputs, "%s%s", index == 0 ? "" : ", ",
                      tensor_phrase(tarsia_session_output(runner->session, index)).text);
    }
    if (problem->text[0] != '\0') {
        return FAIL("%s: expected %s, but %s", option, expected, problem->text);
    }
    return FAIL("%s: expected %s, found outputs that cannot be read so: %s", option, expected,
                outputs.text);
}

static bool check_options(const struct runner *runner, const struct findings *findings,
                          const struct phrase *problem) {
    const bool *is_given = runner->entry.arguments->is_given;
    const bool has_boxes = findings->detections.list != NULL;
    if (is_given[KEY_DRAW] && findings->scene.image == NULL) {
        return FAIL("--draw: expected a JPEG, PNG or BMP image among the inputs, found none");
    }
    if (is_given[KEY_DRAW] && !has_boxes && findings->mask.pixels == NULL) {
        return refuse(runner, "--draw", "boxes with scores, or a mask", problem);
    }
    if (is_given[KEY_THRESHOLD] && !has_boxes && !findings->mask.has_threshold) {
        return refuse(runner, "--threshold",
                      "boxes with scores, or a mask of one probability a pixel", problem);
    }
    return !is_given[KEY_BOXES] || has_boxes ||
           refuse(runner, "--boxes", "boxes with scores", problem);
}

static void forget_last_run(struct findings *findings) {
    free(findings->detections.list);
    findings->detections = (struct detections){0};
    mask_release(&findings->mask);
}

bool findings_read(const struct runner *runner, const struct input *inputs,
                   struct findings *findings) {
    struct rankings *rankings = &findings->rankings;
    forget_last_run(findings);
    if (rankings->outputs == NULL && !rankings_open(runner, rankings)) {
        return false;
    }
    // What is noted about ranking does not hold for boxes or a mask.
    const size_t note_count = count_notes();
    rank_outputs(runner, findings->is_brief, rankings);

    const struct scene *scene = &findings->scene;
    struct phrase problem = {""};
    struct detector detector;
    struct layout grid;
    if (!find_scene(runner, inputs, &findings->scene)) {
        phrase_append(&problem, "no input of the model is a picture");
    } else if (find_detector(runner, &detector, &problem)) {
        forget_notes_after(note_count);
        findings->detections =
            read_detections(runner, &detector, scene, find_labels(rankings, NO_OUTPUT));
    } else {
        const size_t output = find_mask_output(runner, findings, problem.text[0] != '\0', &grid);
        if (output != NO_OUTPUT) {
            forget_notes_after(note_count);
            findings->mask = read_mask(runner, output, &grid, scene, find_labels(rankings, output));
        }
    }
    return check_options(runner, findings, &problem);
}

void findings_release(struct findings *findings) {
    forget_last_run(findings);
    rankings_release(&findings->rankings);
}

// ---- Showing ----

void print_findings(const struct runner *runner, const struct findings *findings) {
    const struct arguments *arguments = runner->entry.arguments;
    const struct mask *mask = &findings->mask;
    if (findings->detections.list != NULL) {
        print_detections(&findings->detections, arguments->threshold);
    } else if (mask->pixels != NULL) {
        const tarsia_tensor *tensor = tarsia_session_output(runner->session, mask->output);
        printf("output %zu '%s': %s, by each class's share of the picture\n", mask->output,
               printable(tensor->name).text, tensor_phrase(tensor).text);
        struct ranking top = mask->ranking;
        top.count = top.count < (size_t)arguments->top ? top.count : (size_t)arguments->top;
        print_ranking(&top);
    } else {
        print_outputs(runner, &findings->rankings);
    }
}

static void append_class(struct phrase *phrase, const struct ranked_class *ranked, bool is_share) {
    phrase_append(phrase, "%s%s ", phrase->text[0] == '\0' ? "" : ", ",
                  class_phrase(ranked, false).text);
    phrase_append(phrase, is_share ? "%.1f%%" : "%.2f", ranked->score * (is_share ? 100 : 1));
}

static struct phrase detections_phrase(const struct detections *detections) {
    struct phrase phrase = {""};
    for (size_t index = 0; index < detections->count && index < BRIEF_ITEMS; index++) {
        append_class(&phrase, &detections->list[index].ranked, false);
    }
    if (detections->count > BRIEF_ITEMS) {
        phrase_append(&phrase, " and %zu more", detections->count - BRIEF_ITEMS);
    }
    return detections->count == 0 ? (struct phrase){"nothing found"} : phrase;
}

struct phrase findings_phrase(const struct runner *runner, const struct findings *findings) {
    if (findings->detections.list != NULL) {
        return detections_phrase(&findings->detections);
    }
    const struct ranking *ranking = findings->mask.pixels != NULL
                                        ? &findings->mask.ranking
                                        : first_ranking(&findings->rankings);
    if (ranking == NULL) {
        return outputs_phrase(runner);
    }
    const struct arguments *arguments = runner->entry.arguments;
    const size_t most =
        arguments->is_given[KEY_TOP] || ranking->is_share ? (size_t)arguments->top : 1;
    struct phrase phrase = {""};
    for (size_t place = 0; place < ranking->count && place < most; place++) {
        append_class(&phrase, &ranking->classes[place], ranking->is_share);
    }
    return phrase;
}

void json_findings(struct json *json, const struct runner *runner,
                   const struct findings *findings) {
    json_outputs(json, runner, &findings->rankings);
    if (findings->detections.list != NULL || findings->mask.pixels != NULL) {
        json_count(json, "width", findings->scene.width);
        json_count(json, "height", findings->scene.height);
    }
    if (findings->detections.list != NULL) {
        json_detections(json, &findings->detections);
    }
    if (findings->mask.pixels != NULL) {
        json_ranking(json, "mask", &findings->mask.ranking);
    }
}

static bool write_drawing(FILE *stream, size_t index, const void *canvas) {
    (void)index;
    return encode_png(stream, canvas);
}

bool save_drawing(const struct findings *findings, const char *path) {
    struct image canvas = canvas_from(findings->scene.image);
    if (findings->mask.pixels != NULL) {
        draw_mask(&canvas, &findings->mask);
    } else {
        draw_detections(&canvas, &findings->detections);
    }
    const bool done = write_files(&path, 1, write_drawing, &canvas);
    free(canvas.pixels);
    return done;
}
