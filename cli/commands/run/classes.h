// The top classes of a model's outputs, named from --labels or from the model's metadata.
#ifndef TARSIA_CLI_CLASSES_H
#define TARSIA_CLI_CLASSES_H

#include "data/labels.h"
#include "model/runner.h"

struct ranked_class {
    size_t number;
    const char *label; // NULL if it has none
    double score;
};

// Best first. An output without labels has none.
struct ranking {
    struct ranked_class *classes;
    size_t count;
    // The output has a class for each of many positions, such as pixels, and a class's score is
    // the share of the positions that it wins.
    bool is_share;
    size_t class_count; // of all, ranked or not
    struct class_names names;
    struct labels own_labels; // from the model's metadata
    bool own_labels_name_values;
};

struct rankings {
    struct ranking *outputs;
    size_t count;
    struct labels given_labels;
};

// Reads the labels. Release the rankings even if this fails.
bool rankings_open(const struct runner *runner, struct rankings *rankings);
void rankings_release(struct rankings *rankings);

// Of the last run. With `needs_no_labels`, a model's only output is ranked if it is a list of
// scores.
void rank_outputs(const struct runner *runner, bool needs_no_labels, struct rankings *rankings);

// NULL if no output is ranked.
const struct ranking *first_ranking(const struct rankings *rankings);

void ranking_sort(struct ranking *ranking);

// "cat", "cat (16)" or "class 16"
struct phrase class_phrase(const struct ranked_class *ranked, bool shows_number);

// The members "index" and "label", and the score under that key.
void json_class_members(struct json *json, const struct ranked_class *ranked, const char *key);

#endif
