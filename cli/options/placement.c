#include "options/placement.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/text.h"
#include "options/values.h"

static char *copy_part(const char *text, size_t length) {
    return memcpy(allocate(length + 1, 1), text, length);
}

// An operator, a node or a range of them, up to `end`.
static bool parse_target(const char *text, const char *end, tarsia_placement_rule *rule) {
    if (isdigit((unsigned char)*text)) {
        return take_range(&text, &rule->first_node, &rule->last_node) && text == end;
    }
    rule->operator_name = copy_part(text, (size_t)(end - text));
    return text != end;
}

static bool parse_rules(const char *option, const char *text,
                        struct placement_arguments *arguments) {
    tarsia_placement *placement = &arguments->placement;
    const char *equals = strchr(text, '=');
    bool is_valid = equals != NULL && equals[1] != '\0';
    for (const char *cursor = text; is_valid && cursor <= equals;) {
        const char *end = cursor + strcspn(cursor, ",=");
        arguments->rules = make_room(arguments->rules, placement->rule_count,
                                     &arguments->rule_capacity, sizeof(*arguments->rules));
        placement->rules = arguments->rules;
        tarsia_placement_rule *rule = &arguments->rules[placement->rule_count++];
        *rule = (tarsia_placement_rule){.backend = equals + 1};
        is_valid = parse_target(cursor, end, rule);
        cursor = end + 1;
    }
    return is_valid || FAIL("%s: expected operators or nodes and a backend, such as "
                            "conv_2d,3,10-12=opencl, found '%s'",
                            option, text);
}

static bool parse_setting(const char *option, const char *text,
                          struct placement_arguments *arguments) {
    tarsia_placement *placement = &arguments->placement;
    const size_t length = strcspn(text, "=");
    if (text[length] != '=' || memchr(text, '.', length) == NULL) {
        return FAIL("%s: expected BACKEND.KEY=VALUE, such as opencl.precision=float16, found '%s'",
                    option, text);
    }
    arguments->settings = make_room(arguments->settings, placement->setting_count,
                                    &arguments->setting_capacity, sizeof(*arguments->settings));
    placement->settings = arguments->settings;
    arguments->settings[placement->setting_count++] =
        (tarsia_backend_setting){copy_part(text, length), text + length + 1};
    return true;
}

const char *executor_name(size_t index) {
    return tarsia_executor_name((tarsia_executor)index);
}

bool parse_placement(enum option_key key, const char *option, const char *text,
                     struct placement_arguments *arguments) {
    if (key == KEY_PLACE) {
        return parse_rules(option, text, arguments);
    }
    if (key == KEY_BACKEND_OPTION) {
        return parse_setting(option, text, arguments);
    }
    if (key == KEY_COSTS) {
        arguments->placement.cost_file = text;
        return true;
    }
    size_t choice = 0;
    const bool done = parse_choice(option, text, executor_name, &choice);
    arguments->executor = done ? (tarsia_executor)choice : arguments->executor;
    return done;
}

void placement_arguments_release(struct placement_arguments *arguments) {
    for (size_t index = 0; index < arguments->placement.rule_count; index++) {
        free((void *)arguments->rules[index].operator_name);
    }
    for (size_t index = 0; index < arguments->placement.setting_count; index++) {
        free((void *)arguments->settings[index].key);
    }
    free(arguments->rules);
    free(arguments->settings);
}

// A command may compile several times, and would then hear the same again.
static void note_once(void *context, const char *text) {
    (void)context;
    for (size_t index = 0; index < count_notes(); index++) {
        if (strcmp(note_at(index), text) == 0) {
            return;
        }
    }
    note("%s", text);
}

void apply_placement(const struct placement_arguments *arguments, tarsia_options *options) {
    static const tarsia_observer observer = {.note = note_once};
    const tarsia_placement *placement = &arguments->placement;
    const bool is_given =
        placement->rule_count != 0 || placement->setting_count != 0 || placement->cost_file != NULL;
    options->placement = is_given ? placement : NULL;
    options->executor = arguments->executor;
    options->observer = &observer;
}
