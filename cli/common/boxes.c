#include "common/boxes.h"

#include <math.h>

#include "common/report.h"

const char *box_order_name(size_t order) {
    static const char *const names[] = {
        [BOX_XYXY] = "xyxy", [BOX_YXYX] = "yxyx", [BOX_XYWH] = "xywh", [BOX_CXCYWH] = "cxcywh"};
    return order < COUNT_OF(names) ? names[order] : NULL;
}

struct box box_from(const double values[BOX_COORDINATES], enum box_order order) {
    switch (order) {
    case BOX_YXYX:
        return (struct box){values[1], values[0], values[3], values[2]};
    case BOX_XYWH:
        return (struct box){values[0], values[1], values[0] + values[2], values[1] + values[3]};
    case BOX_CXCYWH:
        return (struct box){values[0] - values[2] / 2, values[1] - values[3] / 2,
                            values[0] + values[2] / 2, values[1] + values[3] / 2};
    default:
        return (struct box){values[0], values[1], values[2], values[3]};
    }
}

static double clip(double value, double limit) {
    return value > 0 ? fmin(value, limit) : 0;
}

struct box box_clip(struct box box, double width, double height) {
    return (struct box){clip(box.left, width), clip(box.top, height), clip(box.right, width),
                        clip(box.bottom, height)};
}

double box_area(struct box box) {
    return fmax(box.right - box.left, 0) * fmax(box.bottom - box.top, 0);
}

double box_overlap(struct box first, struct box second) {
    const double shared =
        box_area((struct box){fmax(first.left, second.left), fmax(first.top, second.top),
                              fmin(first.right, second.right), fmin(first.bottom, second.bottom)});
    return shared > 0 ? shared / (box_area(first) + box_area(second) - shared) : 0;
}
