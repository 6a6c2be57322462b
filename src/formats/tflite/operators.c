#include "formats/tflite/operators.h"

#include <string.h>

#include "base/compiler.h"

const struct tflite_operator *tflite_find_operator(int32_t code, const char *name) {
    static const struct tflite_operator *const families[] = {
        tflite_image_operators,   tflite_arithmetic_operators, tflite_moving_operators,
        tflite_product_operators, tflite_sequence_operators,   tflite_control_operators,
    };
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        for (const struct tflite_operator *row = families[family]; row->descriptor != NULL; row++) {
            if (row->code == code &&
                (row->custom_name == NULL || strcmp(row->custom_name, name) == 0)) {
                return row;
            }
        }
    }
    return NULL;
}
