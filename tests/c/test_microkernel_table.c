// No family of microkernels is left to portable C on an architecture that has kernels.
#include <string.h>

#include "backends/cpu/microkernels.h"
#include "support/check.h"

// Every member of the table is a pointer.
static void assert_replaces_every_family(isa_set isas) {
    const struct microkernels portable = microkernels_select(ISA_BIT(ISA_GENERIC));
    const struct microkernels table = microkernels_select(isas);
    for (size_t offset = 0; offset < sizeof(table); offset += sizeof(void *)) {
        if (memcmp((const char *)&table + offset, (const char *)&portable + offset,
                   sizeof(void *)) == 0) {
            fail_msg("%s keeps the portable entry in member %zu of struct microkernels",
                     isa_name(isa_best(isas)), offset / sizeof(void *));
        }
    }
}

static void the_best_set_fills_the_table(void **state) {
    (void)state;
    if (isa_best(cpu_architecture_isas()) == ISA_GENERIC) {
        skip();
    }
    assert_replaces_every_family(cpu_architecture_isas());
}

static void each_arm_set_has_its_own_kernels(void **state) {
    (void)state;
    if ((cpu_architecture_isas() & ISA_BIT(ISA_NEON)) == 0) {
        skip();
    }
    assert_replaces_every_family(isa_cap(ISA_NEON));
    const struct microkernels dotprod = microkernels_select(isa_cap(ISA_DOTPROD));
    assert_string_equal(dotprod.integer_gemm->name, "integer gemm dotprod");
    assert_string_equal(dotprod.dot_depthwise->name, "dot depthwise dotprod");
    const struct microkernels i8mm = microkernels_select(isa_cap(ISA_I8MM));
    assert_string_equal(i8mm.integer_gemm->name, "integer gemm i8mm");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_set_fills_the_table),
        cmocka_unit_test(each_arm_set_has_its_own_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
