// cmocka, and assertions on statuses that show the error's message.
#ifndef TARSIA_TESTS_CHECK_H
#define TARSIA_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tarsia/base.h"

#if defined(__has_feature)
#define IS_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED 1
#else
#define IS_SANITIZED 0
#endif

// Of a real model that is run. Larger ones add minutes, above all under an emulator or
// ThreadSanitizer, and no new kinds of node.
#if defined(RUNS_SLOWLY)
#define MOST_MACS (UINT64_C(20) * 1000 * 1000)
#else
#define MOST_MACS (UINT64_C(320) * 1000 * 1000)
#endif

// `call` passes `&error`, which these declare, as its last argument.
#define ASSERT_OK(call)                                                                            \
    do {                                                                                           \
        tarsia_error error = {0};                                                                  \
        check_status((call), &error, TARSIA_OK, "", __FILE__, __LINE__);                           \
    } while (0)

#define ASSERT_FAILS(call, status, text)                                                           \
    do {                                                                                           \
        tarsia_error error = {0};                                                                  \
        check_status((call), &error, (status), (text), __FILE__, __LINE__);                        \
    } while (0)

void check_status(tarsia_status found, const tarsia_error *error, tarsia_status expected,
                  const char *text, const char *file, int line);

// Skips the test, since the corpus lacks `path`. Under CI it fails instead.
void skip_without(const char *path);

// Zeroed, and never NULL. Released with free.
void *checked_allocate(size_t bytes);

#endif
