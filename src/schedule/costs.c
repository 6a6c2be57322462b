#include "schedule/costs.h"

#include <string.h>

#include "base/error.h"

struct cost_key node_cost_key(const char *backend, const tarsia_graph *graph, int32_t node) {
    const tarsia_node *description = &graph->nodes[node].description;
    const bool has_input =
        description->inputs.count != 0 && description->inputs.ids[0] != TARSIA_NONE;
    const int32_t typical = has_input ? description->inputs.ids[0] : description->outputs.ids[0];
    return (struct cost_key){backend, description->operator_name,
                             tarsia_type_name(graph->tensors[typical].description.type)};
}

static double listed_bytes(const tarsia_graph *graph, tarsia_id_list tensors) {
    double bytes = 0;
    for (size_t index = 0; index < tensors.count; index++) {
        if (tensors.ids[index] != TARSIA_NONE) {
            bytes += (double)tarsia_tensor_bytes(&graph->tensors[tensors.ids[index]].description);
        }
    }
    return bytes;
}

double node_cost_size(const tarsia_graph *graph, int32_t node) {
    const tarsia_node *description = &graph->nodes[node].description;
    return (double)graph->nodes[node].macs + listed_bytes(graph, description->inputs) +
           listed_bytes(graph, description->outputs);
}

static struct cost_series *find_series(const struct cost_table *table, struct cost_key key) {
    for (size_t index = 0; index < table->count; index++) {
        const struct cost_key *own = &table->series[index].key;
        if (strcmp(own->operator_name, key.operator_name) == 0 &&
            strcmp(own->backend, key.backend) == 0 && strcmp(own->type, key.type) == 0) {
            return &table->series[index];
        }
    }
    return NULL;
}

// The first point that is not smaller, or the count.
static size_t find_point(const struct cost_series *series, double size) {
    size_t begin = 0;
    size_t end = series->count;
    while (begin < end) {
        const size_t middle = begin + (end - begin) / 2;
        if (series->points[middle].size < size) {
            begin = middle + 1;
        } else {
            end = middle;
        }
    }
    return begin;
}

static const char *copy(struct region *region, const char *text) {
    return region_copy_text(region, text, strlen(text));
}

// NULL when out of memory.
static struct cost_series *add_series(struct cost_table *table, struct cost_key key,
                                      struct region *region) {
    const struct cost_key kept = {copy(region, key.backend), copy(region, key.operator_name),
                                  copy(region, key.type)};
    struct cost_series *all =
        region_grow(region, table->series, &table->capacity, table->count + 1, sizeof(*all));
    if (all == NULL || kept.backend == NULL || kept.operator_name == NULL || kept.type == NULL) {
        return NULL;
    }
    table->series = all;
    all[table->count] = (struct cost_series){.key = kept};
    return &all[table->count++];
}

tarsia_status costs_record(struct cost_table *table, struct cost_key key, struct cost_point point,
                           struct region *region, tarsia_error *error) {
    struct cost_series *series = find_series(table, key);
    series = series != NULL ? series : add_series(table, key, region);
    struct cost_point *points = series == NULL
                                    ? NULL
                                    : region_grow(region, series->points, &series->capacity,
                                                  series->count + 1, sizeof(*points));
    if (points == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    series->points = points;
    const size_t place = find_point(series, point.size);
    if (place == series->count || points[place].size != point.size) {
        memmove(points + place + 1, points + place, (series->count - place) * sizeof(*points));
        series->count++;
    }
    points[place] = point;
    return TARSIA_OK;
}

double costs_estimate(const struct cost_table *table, struct cost_key key, double size) {
    const struct cost_series *series = find_series(table, key);
    if (series == NULL) {
        return -1;
    }
    const size_t place = find_point(series, size);
    if (place == 0) {
        return series->points[0].nanoseconds;
    }
    const struct cost_point below = series->points[place - 1];
    if (place == series->count) {
        return below.nanoseconds * size / below.size;
    }
    const struct cost_point above = series->points[place];
    const double share = (size - below.size) / (above.size - below.size);
    return below.nanoseconds + share * (above.nanoseconds - below.nanoseconds);
}
