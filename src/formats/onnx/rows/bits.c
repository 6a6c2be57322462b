// Operators on the bits of integers, and the packing of small codes into words.
#include <inttypes.h>

#include "formats/onnx/rows/rows.h"

static struct value *lower_bitwise(struct onnx_node *node) {
    return bits_of((enum bit_function)node->row->variant, input_at(node, 0), input_at(node, 1));
}

static struct value *lower_not(struct onnx_node *node) {
    return complement(input_at(node, 0));
}

static struct value *lower_shift(struct onnx_node *node) {
    static const char *const directions[] = {"LEFT", "RIGHT", NULL};
    if (!has_attribute(node, "direction")) {
        return INVALID(node, "expected the attribute 'direction', found none");
    }
    return bits_of(choice_attribute(node, "direction", directions) == 0 ? BITS_LEFT : BITS_RIGHT,
                   input_at(node, 0), input_at(node, 1));
}

static struct value *lower_bit_cast(struct onnx_node *node) {
    struct value *input = exact_input(node, 0);
    const tarsia_type type = type_attribute(node, "to", TARSIA_TYPE_OPAQUE);
    if (tarsia_type_bytes(type) != tarsia_type_bytes(input->tensor.type)) {
        return INVALID(node, "expected a type as wide as %s, found %s",
                       tarsia_type_name(input->tensor.type), tarsia_type_name(type));
    }
    set_exact_output(node, 0, emit_as(type, &operator_bitcast, VALUES(input), NULL));
    return NULL;
}

// ---- Pack and Unpack. Along the last axis, a number's lowest digit comes first. ----

struct numeral {
    int64_t base;
    int64_t digits;
};

static struct value *place_values(struct value *near, struct numeral numeral) {
    return binary(&operator_pow, integer(near, numeral.base),
                  counting(integer(near, numeral.digits)));
}

static struct value *to_digits(struct value *numbers, struct numeral numeral) {
    struct value *shifted =
        divided(unsqueezed(numbers, INTEGERS(numbers, -1)), place_values(numbers, numeral));
    struct value *count = times(size_of(numbers, -1), integer(numbers, numeral.digits));
    return reshaped(binary(&operator_floor_mod, shifted, integer(numbers, numeral.base)),
                    placed(shape_of(numbers), INTEGERS(numbers, -1), count));
}

// Zeros complete the last number.
static struct value *from_digits(struct value *digits, struct numeral numeral) {
    struct value *last = INTEGERS(digits, -1);
    struct value *width = integer(digits, numeral.digits);
    struct value *none = for_each_axis(digits, 0);
    struct value *missing =
        binary(&operator_floor_mod, unary(&operator_neg, size_of(digits, -1)), width);
    struct value *count = divided(plus(size_of(digits, -1), missing), width);
    struct value *groups = reshaped(padded(digits, none, placed(none, last, missing), NULL),
                                    LIST(sizes_of(digits, 0, -1), count, width));
    return reduced(&operator_sum, times(groups, place_values(digits, numeral)), last, false);
}

// How many bits a group of codes takes. 0 unless the numeral is one that the operators allow.
static int64_t group_bits(struct numeral codes) {
    if (codes.base < 2 || codes.base > UINT8_MAX + 1) {
        return 0;
    }
    int64_t values = 1;
    for (int64_t digit = 0; digit < codes.digits; digit++) {
        if (values > INT64_MAX / codes.base) {
            return 0;
        }
        values *= codes.base;
    }
    int64_t bits = 0;
    while ((values - 1) >> bits != 0) {
        bits++;
    }
    return bits;
}

static struct numeral codes_of(struct onnx_node *node) {
    if (!has_attribute(node, "bits")) {
        return (struct numeral){integer_attribute(node, "radix", 0),
                                integer_attribute(node, "group_size", 0)};
    }
    return (struct numeral){
        INT64_C(1) << clamp_int(integer_attribute(node, "bits", 0), 0, CHAR_BIT + 1), 1};
}

static struct value *lower_packing(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *count = input_at(node, 1);
    const tarsia_type type =
        count == NULL ? type_attribute(node, "output_type", TARSIA_UINT8) : input->tensor.type;
    const int64_t axis = integer_attribute(node, "axis", -1);
    const struct numeral codes = codes_of(node);
    const int64_t bits = group_bits(codes);
    if (bits == 0 || (type != TARSIA_UINT8 && type != TARSIA_UINT32)) {
        return INVALID(node,
                       "expected codes of 2 to 256 values, groups below 2^63 and uint8 or uint32 "
                       "words, found %" PRId64 " values, %" PRId64 " in a group, and %s",
                       codes.base, codes.digits, tarsia_type_name(type));
    }
    // Groups and words are both cut into the widest pieces that divide them.
    const int64_t word_bits = (int64_t)tarsia_type_bytes(type) * CHAR_BIT;
    const int64_t piece_bits = min_int(bits & -bits, word_bits);
    const struct numeral group = {INT64_C(1) << piece_bits, bits / piece_bits};
    const struct numeral word = {group.base, word_bits / piece_bits};
    struct value *rows = cast(moved_axis(input, axis, -1), TARSIA_INT64);
    if (count == NULL) {
        rows = cast(from_digits(to_digits(from_digits(rows, codes), group), word), type);
    } else {
        rows = cast(to_digits(from_digits(to_digits(rows, word), group), codes), TARSIA_UINT8);
        rows = sliced(rows, INTEGERS(rows, -1), INTEGERS(rows, 0), LIST(count), NULL);
    }
    return moved_axis(rows, -1, axis);
}

const struct onnx_row onnx_bits_rows[] = {
    ROW("BitCast", lower_bit_cast, 1, 1),
    ROW("BitShift", lower_shift, 2, 2),
    VARIANT_ROW("BitwiseAnd", lower_bitwise, 2, 2, BITS_AND),
    ROW("BitwiseNot", lower_not, 1, 1),
    VARIANT_ROW("BitwiseOr", lower_bitwise, 2, 2, BITS_OR),
    VARIANT_ROW("BitwiseXor", lower_bitwise, 2, 2, BITS_XOR),
    ROW("Pack", lower_packing, 1, 1),
    ROW("Unpack", lower_packing, 2, 2),
    END_OF_ROWS,
};
