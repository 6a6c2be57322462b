#include "commands/run/mask.h"

#include <math.h>
#include <stdlib.h>

#include "common/allocation.h"
#include "common/elements.h"

enum mask_kind {
    MASK_OF_SCORES,
    MASK_OF_NUMBERS,
    MASK_OF_PROBABILITIES,
    MASK_OF_LOGITS,
};

enum {
    NEIGHBOURS = 4
};

struct source {
    const tarsia_tensor *tensor;
    const void *data;
    struct layout grid;
    enum mask_kind kind;
    double threshold; // for the values as they are
};

static enum mask_kind find_kind(const struct source *source) {
    if (source->grid.channels > 1) {
        return MASK_OF_SCORES;
    }
    if (!is_float_type(source->tensor->type) && source->tensor->quantization.count == 0) {
        return MASK_OF_NUMBERS;
    }
    bool are_probabilities = true;
    bool are_numbers = source->tensor->quantization.count == 0;
    for (size_t index = 0; index < source->grid.width * source->grid.height; index++) {
        const double value = element_real(source->tensor, source->data, index);
        are_probabilities &= is_probability(value);
        are_numbers &= value >= 0 && value == floor(value);
    }
    if (are_probabilities) {
        return MASK_OF_PROBABILITIES;
    }
    return are_numbers ? MASK_OF_NUMBERS : MASK_OF_LOGITS;
}

static uint16_t class_at(const struct source *source, size_t position) {
    size_t best = NO_CLASS;
    double best_value = -INFINITY;
    for (size_t channel = 0; channel < source->grid.channels; channel++) {
        const double value = element_real(source->tensor, source->data,
                                          pixel_index(&source->grid, position, channel));
        if (value > best_value) {
            best = channel;
            best_value = value;
        }
    }
    if (source->kind == MASK_OF_SCORES) {
        return best < NO_CLASS ? (uint16_t)best : NO_CLASS;
    }
    if (source->kind == MASK_OF_NUMBERS) {
        return best_value >= 0 && best_value < NO_CLASS ? (uint16_t)best_value : NO_CLASS;
    }
    return best_value >= source->threshold;
}

// Along one axis: the two places of the grid around the centre of a pixel.
struct span {
    size_t places[2];
    double weights[2];
    bool is_seen;
};

static struct span find_span(size_t pixel, double view_start, double view_end, size_t size) {
    const double share = ((double)pixel + 0.5 - view_start) / (view_end - view_start);
    const double place = fmin(fmax(share * (double)size - 0.5, 0), (double)size - 1);
    const double beyond = place - floor(place);
    return (struct span){.places = {(size_t)floor(place), (size_t)ceil(place)},
                         .weights = {1 - beyond, beyond},
                         .is_seen = share >= 0 && share <= 1};
}

// The class with the most weight around a pixel. Unlike the nearest, it leaves no staircase.
static uint16_t vote(const uint16_t *classes, size_t width, const struct span *row,
                     const struct span *column) {
    uint16_t around[NEIGHBOURS];
    double weights[NEIGHBOURS] = {0};
    size_t best = 0;
    for (size_t corner = 0; corner < NEIGHBOURS; corner++) {
        around[corner] = classes[row->places[corner / 2] * width + column->places[corner % 2]];
        size_t first = 0;
        while (around[first] != around[corner]) {
            first++;
        }
        weights[first] += row->weights[corner / 2] * column->weights[corner % 2];
        best = weights[first] > weights[best] ? first : best;
    }
    return around[best];
}

static uint16_t *spread_over_scene(const struct source *source, const struct scene *scene) {
    const struct layout *grid = &source->grid;
    uint16_t *classes = allocate(grid->width * grid->height, sizeof(*classes));
    for (size_t position = 0; position < grid->width * grid->height; position++) {
        classes[position] = class_at(source, position);
    }
    struct span *columns = allocate(scene->width, sizeof(*columns));
    for (size_t x = 0; x < scene->width; x++) {
        columns[x] = find_span(x, scene->view.left, scene->view.right, grid->width);
    }
    uint16_t *pixels = allocate(scene->width * scene->height, sizeof(*pixels));
    for (size_t y = 0; y < scene->height; y++) {
        const struct span row = find_span(y, scene->view.top, scene->view.bottom, grid->height);
        for (size_t x = 0; x < scene->width; x++) {
            pixels[y * scene->width + x] = row.is_seen && columns[x].is_seen
                                               ? vote(classes, grid->width, &row, &columns[x])
                                               : NO_CLASS;
        }
    }
    free(columns);
    free(classes);
    return pixels;
}

static struct class_names name_classes(const struct source *source, const struct labels *labels) {
    static const char *const two_names[] = {"background", "foreground"};
    if (source->kind == MASK_OF_SCORES || source->kind == MASK_OF_NUMBERS) {
        const size_t count = source->kind == MASK_OF_SCORES ? source->grid.channels : 0;
        return labels_align(labels, count, source->tensor->name);
    }
    if (labels == NULL) {
        return (struct class_names){two_names, COUNT_OF(two_names), 0};
    }
    // A lone label is the foreground's.
    const size_t first = labels->count == 1;
    struct class_names names =
        labels_align(labels, COUNT_OF(two_names) - first, source->tensor->name);
    names.first = first;
    return names;
}

static struct ranking rank_classes(const uint16_t *pixels, size_t count, struct class_names names) {
    size_t *areas = allocate((size_t)NO_CLASS + 1, sizeof(*areas));
    for (size_t index = 0; index < count; index++) {
        areas[pixels[index]]++;
    }
    struct ranking ranking = {.is_share = true};
    size_t capacity = 0;
    for (size_t number = 0; number < NO_CLASS; number++) {
        if (areas[number] > 0) {
            const double share = (double)areas[number] / (double)(count - areas[NO_CLASS]);
            ranking.classes =
                make_room(ranking.classes, ranking.count, &capacity, sizeof(*ranking.classes));
            ranking.classes[ranking.count++] =
                (struct ranked_class){number, class_name(names, number), share};
        }
    }
    free(areas);
    ranking_sort(&ranking);
    return ranking;
}

struct mask read_mask(const struct runner *runner, size_t output, const struct layout *grid,
                      const struct scene *scene, const struct labels *labels) {
    struct source source = {.tensor = tarsia_session_output(runner->session, output),
                            .data = tarsia_session_output_data(runner->session, output),
                            .grid = *grid,
                            .threshold = runner->entry.arguments->threshold};
    source.kind = find_kind(&source);
    if (source.kind == MASK_OF_LOGITS) {
        note("output %zu has values beyond 0 to 1, so they are read as logits", output);
        source.threshold = log(source.threshold) - log1p(-source.threshold);
    }
    struct mask mask = {
        .output = output,
        .has_threshold = source.kind == MASK_OF_PROBABILITIES || source.kind == MASK_OF_LOGITS,
        .pixels = spread_over_scene(&source, scene),
    };
    const struct class_names names = name_classes(&source, labels);
    const char *first = class_name(names, 0);
    mask.background = mask.has_threshold || first == NULL || is_background(first) ? 0 : NO_CLASS;
    mask.ranking = rank_classes(mask.pixels, scene->width * scene->height, names);
    return mask;
}

void mask_release(struct mask *mask) {
    free(mask->pixels);
    free(mask->ranking.classes);
    *mask = (struct mask){0};
}
