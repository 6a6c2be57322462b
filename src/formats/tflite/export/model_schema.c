// Which fields of a .tflite or .circle file lead to other objects. Where the two differ, a scalar
// of one is a scalar of the other.
#include "formats/tflite/export/export.h"

// Tables without fields need no entry.
// clang-format off
static const struct draft_schema options[] = {
    {".......", 1, NULL}, {".......", 2, NULL}, {".44", 3, NULL}, {".", 4, NULL},
    {"......", 5, NULL}, {"...", 6, NULL}, {"..", 7, NULL}, {".....1", 8, NULL}, {".", 9, NULL},
    {"..", 10, NULL}, {"..", 11, NULL}, {".", 12, NULL}, {"....", 13, NULL}, {".....", 14, NULL},
    {"....", 15, NULL}, {".", 16, NULL}, {"4", 17, NULL}, {"...", 18, NULL}, {".", 19, NULL},
    {".", 20, NULL}, {".", 21, NULL}, {"..", 23, NULL}, {".", 27, NULL}, {"..", 28, NULL},
    {".", 29, NULL}, {"4", 30, NULL}, {"...", 31, NULL}, {"......", 32, NULL}, {".", 35, NULL},
    {"..", 37, NULL}, {".", 40, NULL}, {".....", 49, NULL}, {".", 50, NULL}, {".", 55, NULL},
    {".", 57, NULL}, {"....", 58, NULL}, {"..", 59, NULL}, {".", 61, NULL}, {"..", 64, NULL},
    {"......", 69, NULL}, {"....", 70, NULL}, {"......", 71, NULL}, {"..", 74, NULL},
    {".", 75, NULL}, {".", 77, NULL}, {".", 79, NULL}, {".", 80, NULL}, {"..", 87, NULL},
    {"..", 92, NULL}, {"..", 93, NULL}, {".", 94, NULL}, {"...", 101, NULL}, {"..", 102, NULL},
    {".", 103, NULL}, {"........", 106, NULL}, {"...", 107, NULL}, {"ss", 111, NULL},
    {"..", 114, NULL}, {"4", 115, NULL}, {".", 116, NULL}, {".", 249, NULL}, {".", 250, NULL},
    {"...", 251, NULL}, {"..", 252, NULL}, {"..", 253, NULL}, {"..", 254, NULL}, {0},
};

static const struct draft_schema second_options[] = {
    {".", 1, NULL}, {"8", 2, NULL}, {"888", 3, NULL}, {"88881..8..8..8..4", 4, NULL},
    {"s.s.41", 5, NULL}, {"8.", 6, NULL}, {".888...", 7, NULL}, {"..", 8, NULL}, {"8", 9, NULL},
    {"888", 10, NULL}, {".", 11, NULL}, {"88884", 12, NULL}, {"88888.", 13, NULL},
    {"...", 14, NULL}, {"..", 15, NULL}, {"888.8.", 16, NULL}, {"8", 17, NULL}, {".", 19, NULL},
    {".", 20, NULL}, {"s.1..", 21, NULL}, {"4", 23, NULL}, {0},
};
// clang-format on

static const struct draft_schema details[] = {
    {"1", 1, NULL}, {"...4", 2, NULL}, {"...4", 3, NULL}, {0}};
static const struct draft_schema quantization = DRAFT_SCHEMA("4448.u.", details);

static const struct draft_schema indices[] = {{"4", 1, NULL}, {"2", 2, NULL}, {"1", 3, NULL}, {0}};
static const struct draft_schema sparse_axis = DRAFT_SCHEMA("...u.u", indices, indices);
static const struct draft_schema sparsity = DRAFT_SCHEMA("44T", &sparse_axis);

static const struct draft_schema variant = {.fields = "4.."};
static const struct draft_schema tensor =
    DRAFT_SCHEMA("4..st.t4.T.", &quantization, &sparsity, &variant);
static const struct draft_schema node = DRAFT_SCHEMA(".44.u1.14...u.", options, second_options);
static const struct draft_schema subgraph = DRAFT_SCHEMA("T44Ts..", &tensor, &node);

static const struct draft_schema code = {.fields = ".s.."};
static const struct draft_schema buffer = {.fields = "1.."};
// A metadata entry, or a signature's tensor.
static const struct draft_schema named_number = {.fields = "s."};
static const struct draft_schema signature = DRAFT_SCHEMA("TTss.", &named_number, &named_number);
static const struct draft_schema external_group = {.fields = "s"};
static const struct draft_schema external_buffer = {.fields = "....s"};

const struct draft_schema export_model_schema =
    DRAFT_SCHEMA(".TTsT4TTTT", &code, &subgraph, &buffer, &named_number, &signature,
                 &external_group, &external_buffer);
