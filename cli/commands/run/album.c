#include "commands/run/album.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands/run/accuracy.h"
#include "commands/run/findings.h"
#include "commands/run/outputs.h"
#include "common/allocation.h"
#include "common/progress.h"
#include "model/overview.h"

enum {
    // Longer names push their own results aside, and no others.
    WIDEST_NAME = 48
};

enum outcome {
    IMAGE_DONE,
    IMAGE_FAILED,
    EVERY_IMAGE_WOULD_FAIL,
};

struct album {
    struct runner *runner;
    const struct arguments *arguments;
    struct photos photos;
    struct input *inputs;
    size_t index;       // of the input that takes the images
    size_t shape_count; // of the entry's shapes, before any image's
    struct findings findings;
    struct accuracy accuracy;
    struct json json; // it is kept in memory, so that a failure leaves no half of it
    int name_width;
    size_t done_count;
    size_t failed_count;
    double run_ms; // of all the images that are done
};

// Within the folder.
static const char *name_of(const struct album *album, const struct photo *photo) {
    const char *name = photo->path + strlen(album->photos.path);
    return name + (*name == '/');
}

// ---- Before the first image ----

static bool is_among_drawings(const struct album *album, struct photo *photo) {
    bool is_within = false;
    char *slash = strchr(photo->path + strlen(album->photos.path), '/');
    for (; slash != NULL && !is_within; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        is_within = is_same_file(photo->path, album->arguments->drawing);
        *slash = '/';
    }
    return is_within;
}

// The folder of drawings may be within that of the images, and be full from an earlier run.
static bool leave_out_drawings(struct album *album) {
    struct photos *photos = &album->photos;
    const char *drawings = album->arguments->drawing;
    if (is_same_file(drawings, photos->path)) {
        return FAIL("--draw: expected a folder for the drawings, found that of the images");
    }
    if (has_extension(drawings, "png") && !is_folder(drawings)) {
        return FAIL("--draw: expected a folder, since %s is one, found %s", photos->path, drawings);
    }
    size_t kept = 0;
    for (size_t index = 0; index < photos->count; index++) {
        if (is_among_drawings(album, &photos->photos[index])) {
            free(photos->photos[index].path);
        } else {
            photos->photos[kept++] = photos->photos[index];
        }
    }
    if (kept < photos->count) {
        note("the images in %s are taken for drawings, and skipped", drawings);
    }
    photos->count = kept;
    return kept > 0 || FAIL("%s: expected images outside %s, found none", photos->path, drawings);
}

static bool prepare(struct album *album, const char *const *paths) {
    struct entry *entry = &album->runner->entry;
    if (!photos_list(paths[album->index], false, &album->photos) ||
        (album->arguments->drawing != NULL && !leave_out_drawings(album))) {
        return false;
    }
    for (size_t index = 0; index < entry->input_count; index++) {
        album->inputs[index].file.path = paths[index];
        if (index != album->index && !input_read(entry, index, &album->inputs[index])) {
            return false;
        }
    }
    album->shape_count = entry->shape_count;
    for (size_t index = 0; index < album->photos.count; index++) {
        const size_t width = strlen(name_of(album, &album->photos.photos[index]));
        if (width <= WIDEST_NAME && (int)width > album->name_width) {
            album->name_width = (int)width;
        }
    }
    return true;
}

// ---- One image ----

// The session is made for the first image, and is as new for each of the others.
static bool make_ready(struct runner *runner, bool is_resized) {
    if (runner->session == NULL) {
        return runner_compile(runner, false);
    }
    tarsia_error error;
    tarsia_status status = TARSIA_OK;
    if (is_resized) {
        status = tarsia_session_resize(runner->session, runner->entry.shapes,
                                       runner->entry.shape_count, &error);
        runner->program = tarsia_session_program(runner->session);
    }
    return succeeded(status, &error) &&
           succeeded(tarsia_session_reset(runner->session, &error), &error);
}

static bool fill_others(const struct album *album) {
    const struct runner *runner = album->runner;
    for (size_t index = 0; index < runner->entry.input_count; index++) {
        if (index != album->index &&
            !input_fill(&runner->entry, index, &album->inputs[index], runner->session)) {
            return false;
        }
    }
    return true;
}

static bool save_drawing_as(const struct findings *findings, const char *folder, const char *name) {
    const size_t capacity = strlen(folder) + strlen(name) + sizeof("/.png");
    char *path = allocate(capacity, 1);
    snprintf(path, capacity, "%s/%s.png", folder, name);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    const bool has_folder = make_folder(path);
    *slash = '/';
    const bool done = has_folder && save_drawing(findings, path);
    free(path);
    return done;
}

// Under the image's whole name, since a.jpg and a.png may both exist.
static bool save_results(const struct album *album, const char *name) {
    const struct arguments *arguments = album->arguments;
    bool done = true;
    if (arguments->output_folder != NULL) {
        char *folder = join_path(arguments->output_folder, name);
        done = save_outputs(album->runner, folder);
        free(folder);
    }
    return done && (arguments->drawing == NULL ||
                    save_drawing_as(&album->findings, arguments->drawing, name));
}

static enum outcome run_image(struct album *album, const struct photo *photo, double *run_ms) {
    struct runner *runner = album->runner;
    struct input *input = &album->inputs[album->index];
    free(input->image.pixels);
    *input = (struct input){.kind = INPUT_IMAGE, .file.path = photo->path};
    runner->entry.shape_count = album->shape_count;
    if (!photo_decode(photo, &input->image) ||
        !input_take_shape(&runner->entry, album->index, input)) {
        return IMAGE_FAILED;
    }
    // A model may refuse one size of image and take the next.
    const bool sets_shape = runner->entry.shape_count > album->shape_count;
    const tarsia_shape *own_shape = &runner->entry.forms.inputs[album->index].original->shape;
    if (!make_ready(runner, sets_shape)) {
        return sets_shape ? IMAGE_FAILED : EVERY_IMAGE_WOULD_FAIL;
    }
    if (!input_fill(&runner->entry, album->index, input, runner->session)) {
        return sets_shape || is_flat(own_shape) ? IMAGE_FAILED : EVERY_IMAGE_WOULD_FAIL;
    }
    if (!fill_others(album)) {
        return EVERY_IMAGE_WOULD_FAIL;
    }
    if (!runner_run(runner, run_ms)) {
        return IMAGE_FAILED;
    }
    if (!findings_read(runner, album->inputs, &album->findings) ||
        !save_results(album, name_of(album, photo))) {
        return album->done_count > 0 ? IMAGE_FAILED : EVERY_IMAGE_WOULD_FAIL;
    }
    return IMAGE_DONE;
}

// ---- Reports ----

// NULL unless the model is a classifier.
static const struct ranking *find_answers(const struct findings *findings) {
    const struct ranking *ranking = first_ranking(&findings->rankings);
    const bool is_classifier = findings->detections.list == NULL && ranking != NULL &&
                               !ranking->is_share && ranking->class_count > 1;
    return is_classifier ? ranking : NULL;
}

static void report_image(struct album *album, const struct photo *photo, double run_ms) {
    const struct ranking *answers = find_answers(&album->findings);
    if (album->done_count++ == 0) {
        album->accuracy = accuracy_make(&album->photos, answers);
    }
    album->run_ms += run_ms;
    const char *expected = answers == NULL ? NULL : expected_class(&album->accuracy, photo);
    const bool is_correct =
        expected != NULL && accuracy_add(&album->accuracy, photo, &answers->classes[0]);
    if (!album->arguments->json) {
        printf("%-*s  %s%s\n", album->name_width, printable(name_of(album, photo)).text,
               findings_phrase(album->runner, &album->findings).text,
               expected != NULL && !is_correct ? "  (wrong)" : "");
        return;
    }
    struct json *json = &album->json;
    json_begin_object(json, NULL);
    json_string(json, "file", photo->path);
    json_findings(json, album->runner, &album->findings);
    if (expected != NULL) {
        json_string(json, "expected", expected);
        json_bool(json, "correct", is_correct);
    }
    json_real(json, "run_ms", run_ms);
    json_end_object(json);
}

static void report_failed_image(struct album *album, const struct photo *photo) {
    album->failed_count++;
    json_begin_object(&album->json, NULL);
    json_string(&album->json, "file", photo->path);
    json_string(&album->json, "error", last_failure());
    json_end_object(&album->json);
}

static bool run_images(struct album *album) {
    struct progress progress = progress_make();
    // Lines that scroll by on the terminal have to take the bar away first.
    const bool shares_terminal = !album->arguments->json && isatty(STDOUT_FILENO) == 1;
    const size_t count = album->photos.count;
    for (size_t index = 0; index < count && ferror(stdout) == 0; index++) {
        const struct photo *photo = &album->photos.photos[index];
        struct phrase remark = {""};
        phrase_append(&remark, "%zu of %zu", index + 1, count);
        progress_show(&progress, "images", (double)index / (double)count, remark.text);

        const size_t note_count = count_notes();
        double run_ms = 0;
        set_failure_subject(photo->path);
        const enum outcome outcome = run_image(album, photo, &run_ms);
        set_failure_subject(NULL);
        if (outcome == EVERY_IMAGE_WOULD_FAIL) {
            return false;
        }
        if (outcome == IMAGE_FAILED || album->done_count > 0) {
            forget_notes_after(note_count);
        }
        if (shares_terminal || outcome == IMAGE_FAILED) {
            clear_status_line();
            progress.shown_ms = 0;
        }
        if (outcome == IMAGE_DONE) {
            report_image(album, photo, run_ms);
        } else {
            report_failed_image(album, photo);
        }
    }
    clear_status_line();
    return true;
}

static void print_totals(const struct album *album) {
    const struct runner *runner = album->runner;
    print_accuracy(&album->accuracy);
    printf("\nimages  %zu done, %zu failed\n", album->done_count, album->failed_count);
    printf("time    %.2f ms to run each, after %.2f ms to load (%s)\n",
           album->run_ms / (double)album->done_count, runner->load_ms,
           target_phrase(runner->program).text);
    printf("memory  %s\n", memory_phrase(runner).text);
    print_devices(runner->program, (int)sizeof("memory "));
}

static void json_totals(struct album *album) {
    struct json *json = &album->json;
    json_count(json, "failed", album->failed_count);
    json_accuracy_members(json, &album->accuracy);
    json_real(json, "load_ms", album->runner->load_ms);
    json_real(json, "run_ms", album->run_ms);
    if (album->runner->session != NULL) {
        json_session_members(json, album->runner);
    }
    json_notes(json);
}

static bool run_and_report(struct album *album) {
    char *text = NULL;
    size_t size = 0;
    struct json *json = &album->json;
    json->stream = open_memstream(&text, &size);
    if (json->stream == NULL) {
        return FAIL("out of memory for the report");
    }
    json_begin_object(json, NULL);
    json_begin_array(json, "images");
    bool done = run_images(album);
    json_end_array(json);
    json_totals(album);
    json_end_object(json);
    const bool is_whole = ferror(json->stream) == 0;
    if (fclose(json->stream) != 0 || !is_whole) {
        done = done && FAIL("out of memory for the report");
    }
    if (done && album->arguments->json) {
        fwrite(text, 1, size, stdout);
    } else if (done && album->done_count > 0) {
        print_totals(album);
    }
    free(text);
    return done;
}

bool run_album(struct runner *runner, const char *const *paths, size_t index) {
    struct album album = {
        .runner = runner,
        .arguments = runner->entry.arguments,
        .inputs = allocate(runner->entry.input_count, sizeof(*album.inputs)),
        .index = index,
        .findings.is_brief = true,
    };
    bool done = prepare(&album, paths) && run_and_report(&album);
    if (done && album.failed_count > 0) {
        // The notes still bear on the images that are done.
        fflush(stdout);
        finish_notes(true);
        done = FAIL("%s: %zu of %zu image%s failed", paths[index], album.failed_count,
                    album.photos.count, plural(album.photos.count));
    }
    accuracy_release(&album.accuracy);
    findings_release(&album.findings);
    inputs_release(album.inputs, runner->entry.input_count);
    photos_release(&album.photos);
    return done;
}
