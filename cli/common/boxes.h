// Boxes, and the orders in which detectors give their coordinates.
#ifndef TARSIA_CLI_BOXES_H
#define TARSIA_CLI_BOXES_H

#include <stddef.h>

enum {
    BOX_COORDINATES = 4
};

struct box {
    double left;
    double top;
    double right;
    double bottom;
};

enum box_order {
    BOX_XYXY,
    BOX_YXYX,
    BOX_XYWH,
    BOX_CXCYWH,
};

// NULL after the last.
const char *box_order_name(size_t order);

struct box box_from(const double values[BOX_COORDINATES], enum box_order order);

// The part within a picture of that size. NaN becomes 0.
struct box box_clip(struct box box, double width, double height);

// 0 if it is inside out.
double box_area(struct box box);

// Intersection over union.
double box_overlap(struct box first, struct box second);

#endif
