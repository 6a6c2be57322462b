// Parses the values of options. `option` is the name to blame, such as "--threads".
#ifndef TARSIA_CLI_VALUES_H
#define TARSIA_CLI_VALUES_H

#include "options/arguments.h"

struct integer_range {
    int32_t lowest;
    int32_t highest;
};

bool parse_integer(const char *option, const char *text, struct integer_range range,
                   int32_t *value);

// Reads "3" or "10-12" at `*cursor`, and moves past it.
bool take_range(const char **cursor, int32_t *first, int32_t *last);

// "3,10-12". It appends to `*nodes`, which the caller frees.
bool parse_nodes(const char *option, const char *text, int32_t **nodes, size_t *count);

struct real_range {
    bool has_zero;
    bool is_fraction;
};

// Never negative: "0.001" or "1e-3"
bool parse_real(const char *option, const char *text, struct real_range range, float *value);

// Gives NULL after the last name.
typedef const char *(*name_function)(size_t index);

// The words that an option takes, perhaps among other values; NULL if it has none.
name_function option_choices(enum option_key key);

bool parse_choice(const char *option, const char *text, name_function name_at, size_t *choice);

// From 1 up: "5000000" or "5e6"
bool parse_count(const char *option, const char *text, uint64_t *count);

// From 1 up: "4096", "256KiB" or "1.5 MB"
bool parse_bytes(const char *option, const char *text, uint64_t *bytes);

// The same, but no more than this machine could address.
bool parse_size(const char *option, const char *text, size_t *bytes);

// "fast", "min" or a size
bool parse_memory_goal(const char *option, const char *text, tarsia_options *options);

bool parse_fusion(const char *option, const char *text, tarsia_fusion *fusion);

// From 0 to 1
bool parse_score(const char *option, const char *text, float *score);

// Above 0: "0.5"
bool parse_seconds(const char *option, const char *text, double *seconds);

// "127.5" or "123.7,116.3,103.5"
bool parse_channel_values(const char *option, const char *text, bool allow_zero,
                          struct channel_values *values);

// "image=1x320x320x3" or "1x320x320x3"
bool parse_shape(const char *option, const char *text, struct shape_argument *argument);

bool parse_resize_mode(const char *option, const char *text, enum resize_mode *mode);

bool check_isa_name(const char *option, const char *text);

bool check_solver_name(const char *option, const char *text);

#endif
