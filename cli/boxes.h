// Boxes, and the orders in which detectors give their coordinates.
#ifndef TARSIA_CLI_BOXES_H
#define TARSIA_CLI_BOXES_H

#include <stddef.h>

enum box_order {
    BOX_XYXY,
    BOX_YXYX,
    BOX_XYWH,
    BOX_CXCYWH,
};

// NULL after the last.
const char *box_order_name(size_t order);

#endif
