#include "support/written.h"

#include <stdlib.h>
#include <string.h>

#include "support/check.h"

bool written_append(void *context, const char *bytes, size_t size) {
    struct written *written = context;
    assert_true(written->failing_call == 0 || written->calls < written->failing_call);
    if (++written->calls == written->failing_call) {
        return false;
    }
    if (size == 0) {
        return true;
    }
    unsigned char *grown = realloc(written->bytes, written->size + size);
    if (grown != NULL) {
        memcpy(grown + written->size, bytes, size);
        written->bytes = grown;
        written->size += size;
    }
    return grown != NULL;
}
