// How the schema's operators and their options map to ours.
#ifndef TARSIA_FORMATS_TFLITE_OPERATORS_H
#define TARSIA_FORMATS_TFLITE_OPERATORS_H

#include "formats/flatbuffer.h"
#include "formats/tflite.h"
#include "graph/operator.h"

enum tflite_option_kind {
    OPTION_INTEGER,
    OPTION_DILATION, // an integer that is 1 if absent
    OPTION_FLAG,
    OPTION_REAL,
    OPTION_PADDING,
    OPTION_ACTIVATION,
    OPTION_CELL_ACTIVATION, // also tanh and sign_bit; files have no code for logistic
    OPTION_LIST,
    OPTION_SHAPE, // a list in which [0] is an old spelling of a scalar's shape
    OPTION_TEXT,
    OPTION_CHOICE,         // a byte that numbers the attribute's choices in their own order
    OPTION_WEIGHTS_FORMAT, // sets no attribute: only the plain format can be run
};

// One field of an options table.
struct tflite_option {
    const char *attribute; // NULL ends an array of options
    uint8_t field;
    enum tflite_option_kind kind;
};

enum {
    // Added to a type in the BuiltinOptions2 union.
    SECOND_UNION = 256
};

struct tflite_loader;

struct tflite_operator {
    int32_t code;
    int32_t options_type;                         // in the BuiltinOptions union
    const struct operator_descriptor *descriptor; // NULL ends a table of rows
    const struct tflite_option *options;          // NULL if none matter
    const char *custom_name;                      // for the code CUSTOM
    // May be NULL. Reads what `options` cannot express, from the tables of the operator and its
    // options, into the node that was last added.
    tarsia_status (*read_rest)(struct tflite_loader *loader, struct flatbuffer_table operator_table,
                               struct flatbuffer_table options);
    // Its outputs hold only values of its inputs, so int8 can stand in for an int4 or int2 one.
    bool only_moves;
};

// The rows, in a file for each family.
extern const struct tflite_operator tflite_image_operators[];
extern const struct tflite_operator tflite_arithmetic_operators[];
extern const struct tflite_operator tflite_moving_operators[];
extern const struct tflite_operator tflite_product_operators[];
extern const struct tflite_operator tflite_sequence_operators[];
extern const struct tflite_operator tflite_control_operators[];

// NULL for an operator that we do not have. `name` counts only for a custom one.
const struct tflite_operator *tflite_find_operator(int32_t code, const char *name);

// The schema's name for a builtin code, such as "TRANSPOSE_CONV"; NULL for one newer than our list.
const char *tflite_operator_name(int32_t code, enum tflite_dialect dialect);

#endif
