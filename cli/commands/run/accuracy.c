#include "commands/run/accuracy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"

// ---- Sub-folders as classes ----

static int fold(char character) {
    return character == '_' || character == '-' ? ' ' : tolower((unsigned char)character);
}

// A label may list synonyms, as in "tabby, tabby cat", and a folder's name may be any of them.
static bool names_label(const char *folder, const char *label) {
    while (label != NULL) {
        label += strspn(label, ", ");
        size_t length = 0;
        while (folder[length] != '\0' && fold(folder[length]) == fold(label[length])) {
            length++;
        }
        if (folder[length] == '\0' && (label[length] == '\0' || label[length] == ',')) {
            return true;
        }
        label = strchr(label, ',');
    }
    return false;
}

static bool fits_rule(enum folder_rule rule, const char *folder, const struct ranking *ranking,
                      struct tally *tally) {
    if (rule == FOLDERS_BY_NUMBER) {
        tally->number = strtoul(folder, NULL, 10);
        return folder[strspn(folder, "0123456789")] == '\0' && tally->number < ranking->class_count;
    }
    for (size_t number = 0; number < ranking->class_count; number++) {
        if (names_label(folder, class_name(ranking->names, number))) {
            return true;
        }
    }
    return false;
}

// Gives how many of the folders with images are classes by the rule.
static size_t apply_rule(struct accuracy *accuracy, enum folder_rule rule, const bool *has_images,
                         const struct ranking *ranking) {
    size_t count = 0;
    for (size_t folder = 0; folder < accuracy->photos->folder_count; folder++) {
        struct tally *tally = &accuracy->folders[folder];
        tally->number = count;
        tally->is_class = has_images[folder] &&
                          (rule == FOLDERS_BY_ORDER ||
                           fits_rule(rule, accuracy->photos->folders[folder], ranking, tally));
        count += tally->is_class;
    }
    accuracy->rule = rule;
    return count;
}

static void choose_rule(struct accuracy *accuracy, const bool *has_images,
                        const struct ranking *ranking) {
    const struct photos *photos = accuracy->photos;
    const size_t used = apply_rule(accuracy, FOLDERS_BY_ORDER, has_images, ranking);
    const size_t named = apply_rule(accuracy, FOLDERS_BY_LABEL, has_images, ranking);
    if (named > 0 && named < used) {
        size_t other = 0;
        while (!has_images[other] || accuracy->folders[other].is_class) {
            other++;
        }
        note("accuracy leaves out %zu sub-folder%s with no label's name, such as '%s'",
             used - named, plural(used - named), photos->folders[other]);
    }
    if (named > 0 || apply_rule(accuracy, FOLDERS_BY_NUMBER, has_images, ranking) == used) {
        return;
    }
    if (ranking->names.count == 0 && used == ranking->class_count) {
        apply_rule(accuracy, FOLDERS_BY_ORDER, has_images, ranking);
        note("the sub-folders are taken as the classes in sorted order; --labels overrides it");
        return;
    }
    accuracy->rule = FOLDERS_ARE_NO_CLASSES;
    note("no accuracy: the sub-folders are named by neither labels nor numbers of the %zu classes",
         ranking->class_count);
}

struct accuracy accuracy_make(const struct photos *photos, const struct ranking *ranking) {
    struct accuracy accuracy = {.photos = photos,
                                .folders = allocate(photos->folder_count, sizeof(struct tally))};
    bool *has_images = allocate(photos->folder_count, sizeof(*has_images));
    bool has_any = false;
    for (size_t index = 0; index < photos->count; index++) {
        if (photos->photos[index].folder != NO_FOLDER) {
            has_images[photos->photos[index].folder] = true;
            has_any = true;
        }
    }
    if (has_any && ranking != NULL) {
        choose_rule(&accuracy, has_images, ranking);
    } else if (has_any) {
        note("no accuracy: it needs an output with a score for each class");
    }
    free(has_images);
    return accuracy;
}

void accuracy_release(struct accuracy *accuracy) {
    free(accuracy->folders);
}

// ---- Counting ----

const char *expected_class(const struct accuracy *accuracy, const struct photo *photo) {
    const bool is_known = accuracy->rule != FOLDERS_ARE_NO_CLASSES && photo->folder != NO_FOLDER &&
                          accuracy->folders[photo->folder].is_class;
    return is_known ? accuracy->photos->folders[photo->folder] : NULL;
}

bool accuracy_add(struct accuracy *accuracy, const struct photo *photo,
                  const struct ranked_class *answer) {
    struct tally *tally = &accuracy->folders[photo->folder];
    const bool is_correct = accuracy->rule == FOLDERS_BY_LABEL
                                ? names_label(expected_class(accuracy, photo), answer->label)
                                : answer->number == tally->number;
    tally->images++;
    tally->correct += is_correct;
    accuracy->total.images++;
    accuracy->total.correct += is_correct;
    return is_correct;
}

static double share_correct(const struct tally *tally) {
    return (double)tally->correct / (double)tally->images;
}

void print_accuracy(const struct accuracy *accuracy) {
    if (accuracy->total.images == 0) {
        return;
    }
    printf("\naccuracy %.1f%% (%zu of %zu)\n", 100 * share_correct(&accuracy->total),
           accuracy->total.correct, accuracy->total.images);
    for (size_t folder = 0; folder < accuracy->photos->folder_count; folder++) {
        const struct tally *tally = &accuracy->folders[folder];
        if (tally->images > 0) {
            printf("%7.1f%%  %s (%zu of %zu)\n", 100 * share_correct(tally),
                   printable(accuracy->photos->folders[folder]).text, tally->correct,
                   tally->images);
        }
    }
}

void json_accuracy_members(struct json *json, const struct accuracy *accuracy) {
    if (accuracy->total.images == 0) {
        return;
    }
    json_real(json, "accuracy", share_correct(&accuracy->total));
    json_begin_array(json, "classes");
    for (size_t folder = 0; folder < accuracy->photos->folder_count; folder++) {
        const struct tally *tally = &accuracy->folders[folder];
        if (tally->images > 0) {
            json_begin_object(json, NULL);
            json_string(json, "name", accuracy->photos->folders[folder]);
            json_count(json, "images", tally->images);
            json_count(json, "correct", tally->correct);
            json_end_object(json);
        }
    }
    json_end_array(json);
}
