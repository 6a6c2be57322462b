#include "nnfw_support.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int enter_folder(void **state) {
    const char *temporary = getenv("TMPDIR");
    char *folder = NULL;
    if (asprintf(&folder, "%s/tarsia-nnfw-XXXXXX", temporary != NULL ? temporary : "/tmp") < 0) {
        return -1;
    }
    *state = folder;
    return mkdtemp(folder) != NULL ? chdir(folder) : -1;
}

int leave_folder(void **state) {
    DIR *listing = opendir(*state);
    if (listing == NULL) {
        return -1;
    }
    for (const struct dirent *entry = readdir(listing); entry != NULL; entry = readdir(listing)) {
        unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
    const int outcome = chdir("/") == 0 ? rmdir(*state) : -1;
    free(*state);
    return outcome;
}

void require_corpus(void) {
    if (!file_exists(ONE_FOLDER)) {
        assert_null(getenv("CI"));
        skip();
    }
}

nnfw_session *load(const char *path) {
    if (strncmp(path, ONE_FOLDER, strlen(ONE_FOLDER)) == 0) {
        require_corpus();
    }
    nnfw_session *session = NULL;
    SUCCEEDS(nnfw_create_session(&session));
    SUCCEEDS(nnfw_load_model_from_file(session, path));
    return session;
}

nnfw_session *prepare(const char *path) {
    nnfw_session *session = load(path);
    SUCCEEDS(nnfw_prepare(session));
    return session;
}

NNFW_STATUS run_floats(nnfw_session *session, const float *input, size_t input_count, float *output,
                       size_t output_count) {
    SUCCEEDS(nnfw_set_input(session, 0, FLOAT32, input, input_count * sizeof(float)));
    SUCCEEDS(nnfw_set_output(session, 0, FLOAT32, output, output_count * sizeof(float)));
    return nnfw_run(session);
}

size_t count_elements(const nnfw_tensorinfo *info) {
    size_t count = 1;
    for (int32_t axis = 0; axis < info->rank; axis++) {
        count *= (size_t)info->dims[axis];
    }
    return count;
}

void assert_message_has(nnfw_session *session, const char *text) {
    char message[1024];
    SUCCEEDS(nnfw_get_last_error_message(session, message, sizeof(message)));
    if (strstr(message, text) == NULL) {
        fail_msg("expected '%s' in '%s'", text, message);
    }
}

void fill_with_noise(float *values, size_t count, uint32_t seed) {
    uint32_t bits = seed * 2654435761U + 1;
    for (size_t index = 0; index < count; index++) {
        bits = bits * 1664525 + 1013904223;
        values[index] = (float)(bits >> 16) / 32768 - 1;
    }
}

void assert_near(const float *found, const float *expected, size_t count, float tolerance) {
    for (size_t index = 0; index < count; index++) {
        if (!(fabsf(found[index] - expected[index]) <= tolerance)) {
            fail_msg("element %zu: expected %g, found %g", index, (double)expected[index],
                     (double)found[index]);
        }
    }
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}
