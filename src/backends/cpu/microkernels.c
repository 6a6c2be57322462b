#include "backends/cpu/microkernels.h"

#include "backends/cpu/training_microkernels.h"
#include "ops/chosen.h"
#include "ops/routines.h"

// cmake/library.cmake says which sources are compiled for which set; each defines one of these.
#define DECLARE_MICROKERNELS(isa)                                                                  \
    extern const struct float_gemm isa##_float_gemm;                                               \
    extern const struct integer_gemm isa##_integer_gemm;                                           \
    extern const struct winograd isa##_winograd;                                                   \
    extern const struct mixed isa##_mixed;                                                         \
    extern const struct depthwise isa##_depthwise;                                                 \
    extern const struct dot_depthwise isa##_dot_depthwise;                                         \
    extern const struct routines isa##_routines;                                                   \
    extern const struct pooling isa##_pooling;                                                     \
    extern const struct elementwise isa##_elementwise;                                             \
    extern const struct reducing isa##_reducing;                                                   \
    extern const struct scoring isa##_scoring;                                                     \
    extern const struct lookup isa##_lookup;                                                       \
    extern const struct float_moves isa##_float_moves;                                             \
    extern const struct backward isa##_backward;                                                   \
    extern const struct learning isa##_learning;                                                   \
    extern const struct choices isa##_choices;                                                     \
    extern const struct interpolation isa##_interpolation

// A build leaves out the entries that serve only operators that it lacks.
#define ONLY_IF(is_needed, entry) ((is_needed) ? &(entry) : NULL)

// The entries that need only a vector.h.
#define VECTOR_ENTRIES(isa)                                                                        \
    .mixed = &isa##_mixed, .float_gemm = &isa##_float_gemm, .depthwise = &isa##_depthwise,         \
    .pooling = &isa##_pooling, .elementwise = &isa##_elementwise, .reducing = &isa##_reducing,     \
    .float_moves = &isa##_float_moves, .winograd = ONLY_IF(HAS_OPERATOR(conv_2d), isa##_winograd), \
    .interpolation = ONLY_IF(HAS_OPERATOR(resize_bilinear), isa##_interpolation),                  \
    .scoring = ONLY_IF(HAS_OPERATOR(attention), isa##_scoring),                                    \
    .backward = ONLY_IF(HAS_OPERATOR(attention) || HAS_TRAINING_OPERATORS, isa##_backward),        \
    .learning = ONLY_IF(HAS_TRAINING_OPERATORS, isa##_learning),                                   \
    .choices = ONLY_IF(HAS_TRAINING_OPERATORS, isa##_choices)

DECLARE_MICROKERNELS(generic);
DECLARE_MICROKERNELS(avx2);
DECLARE_MICROKERNELS(avxvnni);
DECLARE_MICROKERNELS(avx512);
DECLARE_MICROKERNELS(avx512vnni);
DECLARE_MICROKERNELS(amx);
DECLARE_MICROKERNELS(neon);
DECLARE_MICROKERNELS(dotprod);
DECLARE_MICROKERNELS(i8mm);

static const struct microkernels overrides[ISA_COUNT] = {
    [ISA_GENERIC] = {VECTOR_ENTRIES(generic), .integer_gemm = &generic_integer_gemm,
                     .lookup = &generic_lookup, .routines = &generic_routines},
#if defined(TARSIA_HAS_avx2)
    [ISA_AVX2] = {VECTOR_ENTRIES(avx2), .integer_gemm = &avx2_integer_gemm, .lookup = &avx2_lookup,
                  .routines = &avx2_routines},
#endif
#if defined(TARSIA_HAS_avxvnni)
    [ISA_AVXVNNI] = {.integer_gemm = &avxvnni_integer_gemm,
                     .dot_depthwise = &avxvnni_dot_depthwise},
#endif
#if defined(TARSIA_HAS_avx512)
    [ISA_AVX512] = {VECTOR_ENTRIES(avx512), .integer_gemm = &avx512_integer_gemm,
                    .lookup = &avx512_lookup},
#endif
#if defined(TARSIA_HAS_avx512vnni)
    [ISA_AVX512VNNI] = {.integer_gemm = &avx512vnni_integer_gemm,
                        .dot_depthwise = &avx512vnni_dot_depthwise},
#endif
#if defined(TARSIA_HAS_amx)
    [ISA_AMX] = {.integer_gemm = &amx_integer_gemm},
#endif
#if defined(TARSIA_HAS_neon)
    [ISA_NEON] = {VECTOR_ENTRIES(neon), .integer_gemm = &neon_integer_gemm,
                  .dot_depthwise = &neon_dot_depthwise, .lookup = &neon_lookup,
                  .routines = &neon_routines},
#endif
#if defined(TARSIA_HAS_dotprod)
    [ISA_DOTPROD] = {.integer_gemm = &dotprod_integer_gemm,
                     .dot_depthwise = &dotprod_dot_depthwise},
#endif
#if defined(TARSIA_HAS_i8mm)
    [ISA_I8MM] = {.integer_gemm = &i8mm_integer_gemm},
#endif
};

static const void *newer(const void *old_entry, const void *new_entry) {
    return new_entry != NULL ? new_entry : old_entry;
}

struct microkernels microkernels_select(isa_set isas) {
    struct microkernels table = overrides[ISA_GENERIC];
    for (enum isa isa = ISA_GENERIC; isa < ISA_COUNT; isa++) {
        if ((isas & ISA_BIT(isa)) == 0) {
            continue;
        }
        const struct microkernels *override = &overrides[isa];
        table.float_gemm = newer(table.float_gemm, override->float_gemm);
        table.integer_gemm = newer(table.integer_gemm, override->integer_gemm);
        table.winograd = newer(table.winograd, override->winograd);
        table.mixed = newer(table.mixed, override->mixed);
        table.depthwise = newer(table.depthwise, override->depthwise);
        table.dot_depthwise = newer(table.dot_depthwise, override->dot_depthwise);
        table.routines = newer(table.routines, override->routines);
        table.pooling = newer(table.pooling, override->pooling);
        table.elementwise = newer(table.elementwise, override->elementwise);
        table.reducing = newer(table.reducing, override->reducing);
        table.scoring = newer(table.scoring, override->scoring);
        table.lookup = newer(table.lookup, override->lookup);
        table.interpolation = newer(table.interpolation, override->interpolation);
        table.float_moves = newer(table.float_moves, override->float_moves);
        table.backward = newer(table.backward, override->backward);
        table.learning = newer(table.learning, override->learning);
        table.choices = newer(table.choices, override->choices);
    }
    return table;
}
