#include "operator_names.h"

#include <ctype.h>
#include <string.h>

#include "session.h"

// Most names differ from ours only in case and underscores. These are the others, with ours.
static const char *const families[][2] = {
    {"ArgMinMax", "arg_max arg_min"},
    {"AvgPool2D", "average_pool_2d"},
    {"BatchToSpaceND", "batch_to_space"},
    {"BinaryArithmetic", "add sub mul div"},
    {"Comparison", "equal not_equal less less_equal greater greater_equal"},
    {"Concat", "concatenation"},
    {"ElementwiseActivation", "elu gelu leaky_relu logistic relu relu6 relu_n1_to_1 tanh"},
    {"ElementwiseBinary", "floor_div floor_mod logical_and logical_or maximum minimum"},
    {"ElementwiseUnary", "abs cast cos dequantize exp floor log logical_not neg quantize round "
                         "rsqrt sin sqrt square zeros_like"},
    {"LSTM", "sequence_lstm"},
    {"Pool2D", "average_pool_2d l2_pool_2d max_pool_2d"},
    {"Reduce", "mean sum reduce_all reduce_any reduce_max reduce_min reduce_prod"},
    {"Select", "select_v2"},
    {"SpaceToBatchND", "space_to_batch"},
    {"TopKV2", "top_k"},
};

static bool is_spelled(const char *name, const char *text, size_t length) {
    const char *end = text + length;
    for (;; name++, text++) {
        name += *name == '_';
        text += text < end && *text == '_';
        if (*name == '\0' || text == end) {
            return *name == '\0' && text == end;
        }
        if (tolower((unsigned char)*name) != tolower((unsigned char)*text)) {
            return false;
        }
    }
}

static bool has_word(const char *words, const char *word) {
    for (; *words != '\0'; words += strspn(words, " ")) {
        const size_t length = strcspn(words, " ");
        if (length == strlen(word) && memcmp(words, word, length) == 0) {
            return true;
        }
        words += length;
    }
    return false;
}

bool operator_is_called(const char *ours, const char *theirs, size_t length) {
    for (size_t index = 0; index < COUNT_OF(families); index++) {
        if (is_spelled(families[index][0], theirs, length) && has_word(families[index][1], ours)) {
            return true;
        }
    }
    return is_spelled(ours, theirs, length);
}
