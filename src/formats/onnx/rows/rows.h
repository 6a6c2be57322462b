// The tables of ONNX operators: a file and a line of list.h for each family.
#ifndef TARSIA_FORMATS_ONNX_ROWS_ROWS_H
#define TARSIA_FORMATS_ONNX_ROWS_ROWS_H

#include "formats/onnx/node.h"

#define FAMILY(name) extern const struct onnx_row onnx_##name##_rows[];
#include "formats/onnx/rows/list.h"
#undef FAMILY

// A row; and one whose function asks for the row's variant, or its operator of ours.
#define ROW(word, function, least, most)                                                           \
    { (word), (function), (least), (most), 0, NULL }
#define VARIANT_ROW(word, function, least, most, variant)                                          \
    { (word), (function), (least), (most), (variant), NULL }
#define OPERATOR_ROW(word, function, least, most, operator_word)                                   \
    { (word), (function), (least), (most), 0, &operator_##operator_word }
#define END_OF_ROWS ROW(NULL, NULL, 0, 0)

#endif
