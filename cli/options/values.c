#include "options/values.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/allocation.h"
#include "common/boxes.h"
#include "common/report.h"
#include "common/text.h"
#include "tarsia/program.h"

// Reads the digits at `*cursor` and moves past them. -1 if there are none, or too many.
static int32_t take_number(const char **cursor) {
    if (!isdigit((unsigned char)**cursor)) {
        return -1;
    }
    char *end = NULL;
    const long long value = strtoll(*cursor, &end, 10);
    *cursor = end;
    return value > INT32_MAX ? -1 : (int32_t)value;
}

bool take_range(const char **cursor, int32_t *first, int32_t *last) {
    *first = take_number(cursor);
    *last = *first;
    if (**cursor == '-') {
        (*cursor)++;
        *last = take_number(cursor);
    }
    return *first >= 0 && *last >= *first;
}

enum {
    // Beyond any model, and a bound on what a range can make us allocate.
    MOST_NODES = 1 << 20
};

bool parse_nodes(const char *option, const char *text, int32_t **nodes, size_t *count) {
    int32_t first = 0;
    int32_t last = 0;
    for (const char *cursor = text; take_range(&cursor, &first, &last) && last < MOST_NODES;) {
        *nodes = reallocate(*nodes, *count + (size_t)(last - first) + 1, sizeof(int32_t));
        for (int32_t node = first; node <= last; node++) {
            (*nodes)[(*count)++] = node;
        }
        if (*cursor == '\0') {
            return true;
        }
        cursor += *cursor == ',';
    }
    return FAIL("%s: expected numbers of nodes, such as 3,10-12, found '%s'", option, text);
}

bool parse_integer(const char *option, const char *text, struct integer_range range,
                   int32_t *value) {
    const char *cursor = text;
    *value = take_number(&cursor);
    return (*cursor == '\0' && *value >= range.lowest && *value <= range.highest) ||
           FAIL("%s: expected a whole number from %d to %d, found '%s'", option, (int)range.lowest,
                (int)range.highest, text);
}

// Reads the decimal number in the first `length` bytes, multiplies it and rounds it down. False
// unless that gives 1 or more, and less than TARSIA_PLAN_LIMIT.
static bool scale_number(const char *text, size_t length, uint64_t unit, uint64_t *value) {
    char *end = NULL;
    const double scaled = strtod(text, &end) * (double)unit;
    if (end != text + length || !(scaled >= 1 && scaled < (double)TARSIA_PLAN_LIMIT)) {
        return false;
    }
    // A double holds neither every whole number nor 4.35, whose thousandfold must be 4350.
    const bool is_whole = strspn(text, "0123456789") == length;
    *value = is_whole ? strtoull(text, NULL, 10) * unit : (uint64_t)nextafter(scaled, INFINITY);
    return true;
}

bool parse_count(const char *option, const char *text, uint64_t *count) {
    return scale_number(text, strlen(text), 1, count) ||
           FAIL("%s: expected a number from 1 up, such as 5000 or 1e9, found '%s'", option, text);
}

bool parse_bytes(const char *option, const char *text, uint64_t *bytes) {
    // A bare K or M is missing, since people disagree on what it means.
    static const struct {
        const char *name;
        uint64_t bytes;
    } units[] = {{"", 1},
                 {"B", 1},
                 {"KiB", 1 << 10},
                 {"MiB", 1 << 20},
                 {"GiB", 1 << 30},
                 {"TiB", UINT64_C(1) << 40},
                 {"kB", 1000},
                 {"MB", 1000000},
                 {"GB", 1000000000},
                 {"TB", UINT64_C(1000000000000)}};
    const size_t length = strspn(text, "0123456789.");
    const char *unit = text + length + (text[length] == ' ');
    for (size_t index = 0; index < COUNT_OF(units); index++) {
        // A count of bytes has no fraction, and 65.536 may mean thousands.
        const bool splits_bytes = units[index].bytes == 1 && strchr(text, '.') != NULL;
        if (strcasecmp(unit, units[index].name) == 0 && !splits_bytes &&
            scale_number(text, length, units[index].bytes, bytes)) {
            return true;
        }
    }
    return FAIL("%s: expected a size above 0, such as 4096, 256KiB or 1.5MB, found '%s'", option,
                text);
}

bool parse_size(const char *option, const char *text, size_t *bytes) {
    uint64_t count = 0;
    const bool done = parse_bytes(option, text, &count);
    *bytes = count < SIZE_MAX ? (size_t)count : SIZE_MAX;
    return done;
}

bool parse_memory_goal(const char *option, const char *text, tarsia_options *options) {
    options->arena_budget = 0;
    if (text[0] >= '0' && text[0] <= '9') {
        options->memory = TARSIA_MEMORY_BUDGET;
        return parse_size(option, text, &options->arena_budget);
    }
    options->memory = strcmp(text, "min") == 0 ? TARSIA_MEMORY_MIN : TARSIA_MEMORY_FAST;
    return options->memory == TARSIA_MEMORY_MIN || strcmp(text, "fast") == 0 ||
           FAIL("%s: expected fast, min or a size such as 256KiB, found '%s'", option, text);
}

static const char *fusion_at(size_t index) {
    static const char *const names[] = {[TARSIA_FUSION_ALL] = "all",
                                        [TARSIA_FUSION_EPILOGUES] = "epilogues",
                                        [TARSIA_FUSION_NONE] = "none",
                                        NULL};
    return names[index];
}

bool parse_fusion(const char *option, const char *text, tarsia_fusion *fusion) {
    for (size_t index = 0; fusion_at(index) != NULL; index++) {
        if (strcmp(text, fusion_at(index)) == 0) {
            *fusion = (tarsia_fusion)index;
            return true;
        }
    }
    return FAIL("%s: expected all, epilogues or none, found '%s'", option, text);
}

bool parse_score(const char *option, const char *text, float *score) {
    char *end = NULL;
    *score = strtof(text, &end);
    return (*end == '\0' && *score >= 0 && *score <= 1) ||
           FAIL("%s: expected a number from 0 to 1, found '%s'", option, text);
}

bool parse_seconds(const char *option, const char *text, double *seconds) {
    char *end = NULL;
    *seconds = strtod(text, &end);
    return (*end == '\0' && isfinite(*seconds) && *seconds > 0) ||
           FAIL("%s: expected seconds above 0, such as 2.5, found '%s'", option, text);
}

bool parse_real(const char *option, const char *text, struct real_range range, float *value) {
    char *end = NULL;
    *value = strtof(text, &end);
    const bool fits = *end == '\0' && (range.has_zero ? *value >= 0 : *value > 0) &&
                      (range.is_fraction ? *value < 1 : isfinite(*value));
    return fits || FAIL("%s: expected a number %s%s, found '%s'", option,
                        range.has_zero ? "from 0 up" : "above 0",
                        range.is_fraction ? " and below 1" : "", text);
}

bool parse_channel_values(const char *option, const char *text, bool allow_zero,
                          struct channel_values *values) {
    *values = (struct channel_values){0};
    const char *cursor = text;
    while (values->count < RGB) {
        char *end = NULL;
        const double value = strtod(cursor, &end);
        if (end == cursor || !isfinite(value) || (value == 0 && !allow_zero)) {
            break;
        }
        values->values[values->count++] = value;
        if (*end == '\0' && (values->count == GREY || values->count == RGB)) {
            return true;
        }
        if (*end != ',') {
            break;
        }
        cursor = end + 1;
    }
    return FAIL("%s: expected one %snumber such as 127.5, or three with commas between, found '%s'",
                option, allow_zero ? "" : "non-zero ", text);
}

bool parse_shape(const char *option, const char *text, struct shape_argument *argument) {
    const char *equals = strrchr(text, '=');
    *argument = (struct shape_argument){
        .text = text,
        .name_length = equals == NULL ? 0 : (size_t)(equals - text),
    };
    const char *cursor = equals == NULL ? text : equals + 1;
    tarsia_shape *shape = &argument->shape;
    while (shape->rank < TARSIA_MAX_RANK) {
        const int32_t size = take_number(&cursor);
        shape->dimensions[shape->rank++] = size;
        if (size >= 0 && *cursor == '\0') {
            return true;
        }
        if (size < 0 || (*cursor != 'x' && *cursor != ',')) {
            break;
        }
        cursor++;
    }
    return FAIL("%s: expected up to %d sizes, as in NAME=1x320x320x3, found '%s'", option,
                TARSIA_MAX_RANK, text);
}

bool parse_choice(const char *option, const char *text, name_function name_at, size_t *choice) {
    struct phrase names = {""};
    for (*choice = 0; name_at(*choice) != NULL; ++*choice) {
        if (strcmp(name_at(*choice), text) == 0) {
            return true;
        }
        phrase_append(&names, "%s, ", name_at(*choice));
    }
    return FAIL("%s: expected one of %sfound '%s'", option, names.text, text);
}

static const char *resize_mode_at(size_t index) {
    return resize_mode_names[index];
}

static const char *isa_at(size_t index) {
    return tarsia_isa_name(index, NULL);
}

bool parse_resize_mode(const char *option, const char *text, enum resize_mode *mode) {
    size_t choice = 0;
    const bool found = parse_choice(option, text, resize_mode_at, &choice);
    *mode = found ? (enum resize_mode)choice : RESIZE_STRETCH;
    return found;
}

bool check_isa_name(const char *option, const char *text) {
    size_t choice = 0;
    return parse_choice(option, text, isa_at, &choice);
}

bool check_solver_name(const char *option, const char *text) {
    size_t choice = 0;
    return parse_choice(option, text, tarsia_plan_solver_name, &choice);
}

static const char *memory_goal_at(size_t index) {
    static const char *const names[] = {"fast", "min", NULL};
    return names[index];
}

static const char *backend_at(size_t index) {
    static const char *const names[] = {"cpu", "reference", "opencl", NULL};
    return names[index];
}

static const char *layout_at(size_t index) {
    static const char *const names[] = {"nhwc", "nchw", NULL};
    return names[index];
}

static const char *target_at(size_t index) {
    return index == 0 ? "litert-micro" : NULL;
}

name_function option_choices(enum option_key key) {
    static const name_function choices[KEY_COUNT] = {
        [KEY_AGAINST] = backend_at,
        [KEY_AUGMENT] = augmentation_name,
        [KEY_BACKEND] = backend_at,
        [KEY_BOXES] = box_order_name,
        [KEY_EXECUTOR] = executor_name,
        [KEY_FUSION] = fusion_at,
        [KEY_INPUT_TYPE] = port_type_name,
        [KEY_IO_TYPE] = port_type_name,
        [KEY_ISA] = isa_at,
        [KEY_LAYOUT] = layout_at,
        [KEY_LOSS] = loss_name,
        [KEY_MEMORY] = memory_goal_at,
        [KEY_OPTIMIZER] = optimizer_name,
        [KEY_OUTPUT_TYPE] = port_type_name,
        [KEY_REDUCTION] = reduction_name,
        [KEY_RESIZE] = resize_mode_at,
        [KEY_SCHEDULE] = schedule_name,
        [KEY_SOLVER] = tarsia_plan_solver_name,
        [KEY_TARGET] = target_at,
        [KEY_TYPE] = quantize_kind_name,
    };
    return choices[key];
}
