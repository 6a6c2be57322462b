#include "constants.h"

#include "half.h"
#include "nodes.h"

size_t element_bytes(enum element element) {
    static const size_t sizes[] = {[ELEMENT_FLOAT] = 4, [ELEMENT_HALF] = 2, [ELEMENT_BYTE] = 1};
    return sizes[element];
}

static int64_t padded_depth(const struct panels *panels) {
    return 4 * divide_up(panels->depth, 4);
}

uint64_t constant_elements(const struct constant *constant) {
    const struct panels *panels = &constant->panels;
    if (panels->width == 0) {
        return (uint64_t)shape_elements(&constant->tensor->shape);
    }
    return (uint64_t)(panels->groups * divide_up(panels->outputs, panels->width) * panels->width *
                      panels->taps * padded_depth(panels));
}

struct writer {
    enum element element;
    void *target;
    size_t count;
};

static void write_real(struct writer *writer, float value) {
    if (writer->element == ELEMENT_HALF) {
        ((uint16_t *)writer->target)[writer->count++] = float_to_half(value);
    } else {
        ((float *)writer->target)[writer->count++] = value;
    }
}

// The panel has `count` outputs, from the tensor's output `first` on.
static void write_panel(struct writer *writer, const struct constant *constant, int64_t first,
                        int64_t count) {
    const struct panels *panels = &constant->panels;
    for (int64_t tap = 0; tap < panels->taps; tap++) {
        for (int64_t channel = 0; channel < padded_depth(panels); channel++) {
            const int64_t start = (tap * panels->depth + channel) * panels->depth_step;
            for (int64_t output = 0; output < panels->width; output++) {
                const size_t position = (size_t)(start + (first + output) * panels->output_step);
                const bool exists = output < count && channel < panels->depth;
                write_real(writer, exists ? real_at(constant->tensor, position) : 0);
            }
        }
    }
}

void constant_pack(const struct constant *constant, void *target) {
    const struct panels *panels = &constant->panels;
    const size_t count = (size_t)constant_elements(constant);
    struct writer writer = {constant->element, target, 0};
    if (constant->element == ELEMENT_BYTE) {
        memcpy(target, constant->tensor->data, count);
    } else if (panels->width == 0) {
        for (size_t position = 0; position < count; position++) {
            write_real(&writer, real_at(constant->tensor, position));
        }
    }
    for (int64_t group = 0; group < panels->groups; group++) {
        for (int64_t first = 0; first < panels->outputs; first += panels->width) {
            write_panel(&writer, constant, group * panels->outputs + first,
                        panels->outputs - first);
        }
    }
}
