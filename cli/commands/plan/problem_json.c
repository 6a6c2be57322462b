// Reads the JSON form of a problem, and writes it back with offsets.
#include <stdlib.h>
#include <string.h>

#include "commands/plan/picture.h"
#include "commands/plan/problem.h"
#include "common/encoding.h"
#include "common/names.h"
#include "data/json_reader.h"

struct reader {
    struct problem_file *file;
    const struct problem_options *options;
    struct name_table nodes;
    struct name_table buffers;
};

// Reads one item of an array into `result`.
typedef bool (*item_reader)(struct reader *reader, const struct json_place *item, void *result);

// NULL after a failure.
static void *read_items(struct reader *reader, struct json_place array, item_reader read_item,
                        size_t item_bytes, size_t *count) {
    if (!read_array(&array, count)) {
        return NULL;
    }
    char *results = problem_allocate(reader->file, *count, item_bytes);
    FOR_EACH_ITEM (item, &array) {
        if (!read_item(reader, &item, results + item.index * item_bytes)) {
            return NULL;
        }
    }
    return results;
}

static bool read_count_member(const struct json_place *object, const char *name, uint64_t *value) {
    const struct json_place member = member_of(object, name);
    return read_count(&member, value);
}

// ---- Names ----

// Names are gathered first, as a node may be named before it is listed.
static bool gather_names(struct reader *reader, struct json_place array, struct name_table *table) {
    size_t count = 0;
    if (!read_array(&array, &count)) {
        return false;
    }
    *table = name_table_make(count);
    FOR_EACH_ITEM (item, &array) {
        const struct json_place member = member_of(&item, "name");
        const char *name = "";
        if (!cJSON_IsObject(item.value)) {
            return refuse_value(&item, "an object");
        }
        if (!read_string(&member, &name)) {
            return false;
        }
        if (name[0] == '\0') {
            return FAIL_AT(&item, "expected a member '%s', found none or an empty one", "name");
        }
        const size_t bytes = strlen(name) + 1;
        const size_t earlier =
            name_table_add(table, memcpy(problem_allocate(reader->file, bytes, 1), name, bytes));
        if (earlier != NO_NAME) {
            return FAIL_AT(&member, "expected a new name, found '%s', as in %s[%zu]",
                           printable(name).text, array.name, earlier);
        }
    }
    return true;
}

static bool look_up(const struct name_table *table, const char *what,
                    const struct json_place *place, size_t *number) {
    *number =
        cJSON_IsString(place->value) ? name_table_find(table, place->value->valuestring) : NO_NAME;
    return *number != NO_NAME || refuse_value(place, what);
}

static bool read_node_name(struct reader *reader, const struct json_place *place, void *number) {
    return look_up(&reader->nodes, "the name of a node", place, number);
}

static bool read_buffer_name(struct reader *reader, const struct json_place *place, void *number) {
    return look_up(&reader->buffers, "the name of a buffer", place, number);
}

static bool read_list(struct reader *reader, struct json_place array, item_reader read_name,
                      tarsia_plan_list *list) {
    list->items = read_items(reader, array, read_name, sizeof(size_t), &list->count);
    return list->items != NULL;
}

// ---- Nodes and buffers ----

static bool read_node(struct reader *reader, const struct json_place *item, void *result) {
    static const char *const members[] = {"name", "stream", "after", NULL};
    tarsia_plan_node *node = result;
    uint64_t stream = 0;
    if (!check_object(item, members, 1) || !read_count_member(item, "stream", &stream)) {
        return false;
    }
    node->name = reader->nodes.names[item->index];
    node->stream = stream < SIZE_MAX ? (size_t)stream : SIZE_MAX;
    return read_list(reader, member_of(item, "after"), read_node_name, &node->after);
}

static bool read_times(const struct reader *reader, const struct json_place *item, uint64_t *begin,
                       uint64_t *end) {
    if (member_of(item, "lower").value == NULL || member_of(item, "upper").value == NULL) {
        return FAIL_AT(item, "expected '%s' and '%s' in a problem without nodes", "lower", "upper");
    }
    const bool done =
        read_count_member(item, "lower", begin) && read_count_member(item, "upper", end);
    *end += reader->options->is_inclusive;
    return done;
}

static bool read_gap(struct reader *reader, const struct json_place *item, void *result) {
    static const char *const members[] = {"lower", "upper", "held_lower", "held_upper", NULL};
    tarsia_plan_gap *gap = result;
    return check_object(item, members, 2) && read_times(reader, item, &gap->begin, &gap->end) &&
           read_count_member(item, "held_lower", &gap->held_begin) &&
           read_count_member(item, "held_upper", &gap->held_end);
}

static bool refuse_members(const struct json_place *item, const char *const *names,
                           const char *where) {
    for (; *names != NULL; names++) {
        if (member_of(item, *names).value != NULL) {
            return FAIL_AT(item, "expected no '%s' %s", *names, where);
        }
    }
    return true;
}

static bool read_lifetime(struct reader *reader, const struct json_place *item,
                          tarsia_plan_buffer *buffer) {
    static const char *const by_nodes[] = {"producer", "consumers", NULL};
    static const char *const by_times[] = {"lower", "upper", "gaps", NULL};
    static const char *const made[] = {"producer", NULL};
    if (reader->nodes.count == 0) {
        if (!refuse_members(item, by_nodes, "in a problem without nodes") ||
            !read_times(reader, item, &buffer->begin, &buffer->end)) {
            return false;
        }
        buffer->gaps = read_items(reader, member_of(item, "gaps"), read_gap,
                                  sizeof(tarsia_plan_gap), &buffer->gap_count);
        return buffer->gaps != NULL;
    }
    if (!refuse_members(item, by_times, "in a problem with nodes") ||
        !read_list(reader, member_of(item, "consumers"), read_node_name, &buffer->consumers)) {
        return false;
    }
    if (buffer->kind == TARSIA_PLAN_GRAPH_INPUT) {
        return refuse_members(item, made, "for a graph input");
    }
    const struct json_place producer = member_of(item, "producer");
    return producer.value != NULL
               ? read_node_name(reader, &producer, &buffer->producer)
               : FAIL_AT(item, "expected a '%s', or the kind 'graph-input'", "producer");
}

static const char *lifelong_name(size_t mode) {
    static const char *const names[] = {"none", "start", "end", "all"};
    return mode < COUNT_OF(names) ? names[mode] : NULL;
}

static bool read_buffer(struct reader *reader, const struct json_place *item, void *result) {
    static const char *const members[] = {"name", "size",     "alignment", "offset",
                                          "kind", "lifelong", "lower",     "upper",
                                          "gaps", "producer", "consumers", NULL};
    tarsia_plan_buffer *buffer = result;
    const struct json_place kind_member = member_of(item, "kind");
    const struct json_place lifelong_member = member_of(item, "lifelong");
    size_t kind = TARSIA_PLAN_COMMON;
    size_t lifelong = TARSIA_PLAN_LIFELONG_NONE;
    if (!check_object(item, members, 2) || !read_count_member(item, "size", &buffer->bytes) ||
        !read_count_member(item, "alignment", &buffer->alignment) ||
        !read_count_member(item, "offset", &buffer->pinned_offset) ||
        !read_word(&kind_member, plan_kind_name, &kind) ||
        !read_word(&lifelong_member, lifelong_name, &lifelong)) {
        return false;
    }
    buffer->name = reader->buffers.names[item->index];
    buffer->kind = (tarsia_plan_kind)kind;
    buffer->lifelong = (tarsia_plan_lifelong)lifelong;
    buffer->is_pinned =
        !reader->options->ignores_offsets && member_of(item, "offset").value != NULL;
    return read_lifetime(reader, item, buffer);
}

// ---- Constraints ----

static bool read_contiguous(struct reader *reader, const struct json_place *item, void *result) {
    static const char *const members[] = {"buffers", "margin", NULL};
    tarsia_plan_contiguous *list = result;
    return check_object(item, members, 1) && read_count_member(item, "margin", &list->margin) &&
           read_list(reader, member_of(item, "buffers"), read_buffer_name, &list->buffers);
}

static bool read_union(struct reader *reader, const struct json_place *item, void *result) {
    return read_list(reader, *item, read_buffer_name, result);
}

static bool read_overlap(struct reader *reader, const struct json_place *item, void *result) {
    static const char *const members[] = {"buffer", "dying", "distance", NULL};
    tarsia_plan_overlap *overlap = result;
    const struct json_place buffer = member_of(item, "buffer");
    const struct json_place dying = member_of(item, "dying");
    return check_object(item, members, 3) && read_buffer_name(reader, &buffer, &overlap->buffer) &&
           read_buffer_name(reader, &dying, &overlap->dying) &&
           read_count_member(item, "distance", &overlap->distance);
}

static bool read_constraints(struct reader *reader, const struct json_place *root,
                             tarsia_plan_problem *problem) {
    problem->contiguous_lists =
        read_items(reader, member_of(root, "contiguous"), read_contiguous,
                   sizeof(tarsia_plan_contiguous), &problem->contiguous_count);
    if (problem->contiguous_lists == NULL) {
        return false;
    }
    problem->unions = read_items(reader, member_of(root, "unions"), read_union,
                                 sizeof(tarsia_plan_list), &problem->union_count);
    if (problem->unions == NULL) {
        return false;
    }
    problem->overlaps = read_items(reader, member_of(root, "overlaps"), read_overlap,
                                   sizeof(tarsia_plan_overlap), &problem->overlap_count);
    return problem->overlaps != NULL;
}

static bool read_problem(struct reader *reader, const struct json_place *root) {
    static const char *const members[] = {"buffers",  "nodes",     "contiguous",      "unions",
                                          "overlaps", "alignment", "holds_interface", NULL};
    tarsia_plan_problem *problem = &reader->file->problem;
    const struct json_place holds_interface = member_of(root, "holds_interface");
    if (!check_object(root, members, 1) ||
        !read_count_member(root, "alignment", &problem->alignment) ||
        !read_flag(&holds_interface, &problem->holds_interface) ||
        !gather_names(reader, member_of(root, "nodes"), &reader->nodes) ||
        !gather_names(reader, member_of(root, "buffers"), &reader->buffers)) {
        return false;
    }
    problem->nodes = read_items(reader, member_of(root, "nodes"), read_node,
                                sizeof(tarsia_plan_node), &problem->node_count);
    if (problem->nodes == NULL) {
        return false;
    }
    problem->buffers = read_items(reader, member_of(root, "buffers"), read_buffer,
                                  sizeof(tarsia_plan_buffer), &problem->buffer_count);
    return problem->buffers != NULL && read_constraints(reader, root, problem);
}

// The text is parsed again, since its tree is many times the size of the problem.
static void write_json(FILE *stream, const struct problem_file *file, const tarsia_plan *plan) {
    struct json_place root;
    parse_json(file->path, skip_byte_order_mark(file->text), &root);
    const struct json_place buffers = member_of(&root, "buffers");
    FOR_EACH_ITEM (item, &buffers) {
        const uint64_t offset = plan->placements[item.index].offset;
        cJSON_DeleteItemFromObjectCaseSensitive(item.value, "offset");
        cJSON_AddItemToObject(item.value, "offset",
                              offset == TARSIA_PLAN_OUTSIDE ? cJSON_CreateNull()
                                                            : create_count(offset));
    }
    char *text = cJSON_Print(root.value);
    fprintf(stream, "%s\n", text);
    free(text);
    cJSON_Delete(root.value);
}

bool read_json_problem(const struct problem_options *options, struct problem_file *file) {
    struct reader reader = {.file = file, .options = options};
    struct json_place root;
    const bool done = parse_json(file->path, skip_byte_order_mark(file->text), &root) &&
                      read_problem(&reader, &root);
    name_table_release(&reader.nodes);
    name_table_release(&reader.buffers);
    cJSON_Delete(root.value);
    file->write = write_json;
    return done;
}
