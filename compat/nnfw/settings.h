// onert's settings. A call's value counts first, then the environment's, then the package's.
#ifndef TARSIA_NNFW_SETTINGS_H
#define TARSIA_NNFW_SETTINGS_H

#include "tarsia/model.h"

// Texts of the form KEY=value, as in the environment. The array ends in NULL, or is NULL.
struct assignments {
    char **texts;
    size_t count;
};

struct settings {
    struct assignments called;
    struct assignments packaged;
};

// Never NULL, for a known key: onert's default if nothing states another value.
const char *setting_text(const struct settings *settings, const char *key);

bool setting_is_on(const struct settings *settings, const char *key);

// These two are false if out of memory.
bool setting_assign(struct settings *settings, const char *key, const char *value);
bool settings_take_package(struct settings *settings, const tarsia_model *model);

// Calls `visit` for each key that starts with `prefix`, with the rest of the key. Values that count
// for more come later. It stops, and is false, as soon as `visit` is.
bool settings_visit(const struct settings *settings, const char *prefix,
                    bool (*visit)(void *context, const char *rest, size_t length,
                                  const char *value),
                    void *context);

void settings_release(struct settings *settings);

#endif
