// The formatter of builds with no operating system agrees with the C library's.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "support/check.h"
#include "support/random.h"

// NOLINTNEXTLINE(bugprone-suspicious-include): the library has it only without an operating system
#include "base/text_bare.c"

enum {
    TEXT_BYTES = 96,
    ROUNDS = 2000
};

PRINTF_LIKE(2, 3)
static void compare(size_t capacity, const char *format, ...) {
    char expected[TEXT_BYTES] = "untouched";
    char found[TEXT_BYTES] = "untouched";
    va_list arguments;
    va_start(arguments, format);
    const int length = text_format_list(found, capacity, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    assert_int_equal(length, vsnprintf(expected, capacity, format, arguments));
    va_end(arguments);
    assert_memory_equal(found, expected, TEXT_BYTES);
}

static void integers_and_text_agree_at_any_capacity(void **state) {
    (void)state;
    struct random random = {0};
    compare(TEXT_BYTES, "%d %" PRId64 " %zu 100%%", INT32_MIN, INT64_MIN, SIZE_MAX);
    for (int round = 0; round < ROUNDS; round++) {
        const size_t capacity = (size_t)random_between(&random, 0, TEXT_BYTES);
        const uint64_t bits = (uint64_t)random_bits(&random) << random_between(&random, 0, 32);
        compare(capacity, "%d %" PRId64 " %zu %02x %llx", (int)bits, (int64_t)bits, (size_t)bits,
                (unsigned)bits & 0xFF, (unsigned long long)bits);
        compare(capacity, "'%.*s' %.4s%s%c", random_between(&random, -1, 9), "tensor", "operator",
                "", 'x');
    }
}

static void reals_agree(void **state) {
    (void)state;
    const double edges[] = {0, -0.0, 1, 100, 0.0001, 0.00001, 999999, 9999999, 1e300, -INFINITY};
    for (size_t index = 0; index < COUNT_OF(edges); index++) {
        compare(TEXT_BYTES, "%g", edges[index]);
    }
    // With five digits, no value lies near a tie.
    struct random random = {0};
    for (int round = 0; round < ROUNDS; round++) {
        const double digits = random_between(&random, -99999, 99999);
        compare(TEXT_BYTES, "%g", digits * pow(10, random_between(&random, -14, 8)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_and_text_agree_at_any_capacity),
        cmocka_unit_test(reals_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
