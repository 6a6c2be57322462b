// Matches operands against the signatures that operations.h describes.
#include <ctype.h>
#include <string.h>

#include "operations.h"

enum {
    BYTE_TENSORS = CODE_BIT(TENSOR_QUANT8_ASYMM) | CODE_BIT(TENSOR_QUANT8_ASYMM_SIGNED),
    FLOAT_TENSORS = CODE_BIT(TENSOR_FLOAT32) | CODE_BIT(TENSOR_FLOAT16),
    DECIMAL = 10,
};

struct matcher {
    const ANeuralNetworksModel *model;
    uint32_t own; // the codes that T may have: a single one after the first T
};

static uint32_t codes_for(char letter, uint32_t own) {
    const bool is_quantized = (own & BYTE_TENSORS) != 0;
    const uint32_t real = own == CODE_BIT(TENSOR_FLOAT16) ? CODE_BIT(FLOAT16) : CODE_BIT(FLOAT32);
    switch (letter) {
    case 'T':
        return own;
    case 'W':
        return own | (is_quantized ? CODE_BIT(TENSOR_QUANT8_SYMM_PER_CHANNEL) : 0);
    case 'H':
        return own | (own == CODE_BIT(TENSOR_FLOAT32) ? CODE_BIT(TENSOR_QUANT8_SYMM) : 0);
    case 'C':
        return is_quantized ? CODE_BIT(TENSOR_INT32) : own;
    case 'R':
        return is_quantized ? CODE_BIT(TENSOR_QUANT16_ASYMM) : own;
    case 'A':
        return is_quantized ? CODE_BIT(TENSOR_QUANT16_SYMM) : own;
    case 'F':
        return real;
    case 'V':
        return (own & FLOAT_TENSORS) != 0 ? real : CODE_BIT(INT32);
    case 'I':
        return CODE_BIT(INT32);
    case 'i':
        return CODE_BIT(TENSOR_INT32);
    case 'J':
        return CODE_BIT(INT32) | CODE_BIT(TENSOR_INT32);
    case 'B':
        return CODE_BIT(BOOL);
    case 'b':
        return CODE_BIT(TENSOR_BOOL8);
    case 'l':
        return CODE_BIT(TENSOR_BOOL8) | CODE_BIT(TENSOR_QUANT8_ASYMM);
    case 'f':
        return FLOAT_TENSORS;
    case 'q':
        return BYTE_TENSORS;
    case 's':
        return CODE_BIT(TENSOR_QUANT16_SYMM);
    case '*':
        return FLOAT_TENSORS | BYTE_TENSORS | CODE_BIT(TENSOR_INT32) | CODE_BIT(TENSOR_BOOL8);
    default:
        return UINT32_MAX;
    }
}

// Takes the first operand off the list, if there is one and the letter admits it.
static bool take(struct matcher *matcher, char letter, struct operand_list *list) {
    if (list->count == 0) {
        return false;
    }
    const struct operand_type *type = &matcher->model->operands[list->indices[0]].type;
    if (!type_is_among(type, codes_for(letter, matcher->own))) {
        return false;
    }
    if (letter == 'T') {
        matcher->own = 1U << type->code;
    }
    list->indices++;
    list->count--;
    return true;
}

// A repetition leaves an operand for each letter that follows it.
static bool match_list(struct matcher *matcher, const char *pattern, struct operand_list list) {
    const char *end = pattern + strcspn(pattern, ">|");
    for (const char *next = pattern; next < end; next++) {
        if (*next == '[') {
            if (list.count == 0) {
                return true;
            }
            continue;
        }
        char letter = *next;
        size_t repeats = 1;
        if (letter == '+') {
            const size_t later = (size_t)(end - next) - 1;
            repeats = list.count > later ? list.count - later : 0;
            letter = next[-1];
        } else if (isdigit((unsigned char)letter)) {
            char *after = NULL;
            repeats = strtoul(next, &after, DECIMAL);
            next = after;
            letter = *next;
        }
        for (; repeats > 0; repeats--) {
            if (!take(matcher, letter, &list)) {
                return false;
            }
        }
    }
    return list.count == 0;
}

bool match_signature(const ANeuralNetworksModel *model, struct operation *operation) {
    const char *signature = operation->kind->signatures;
    for (operation->form = 0;; operation->form++) {
        struct matcher matcher = {model, operation->kind->codes};
        if (match_list(&matcher, signature, operation->inputs) &&
            match_list(&matcher, strchr(signature, '>') + 1, operation->outputs)) {
            return true;
        }
        signature = strchr(signature, '|');
        if (signature == NULL) {
            return false;
        }
        signature++;
    }
}
