#include "boxes.h"

#include "report.h"

const char *box_order_name(size_t order) {
    static const char *const names[] = {
        [BOX_XYXY] = "xyxy", [BOX_YXYX] = "yxyx", [BOX_XYWH] = "xywh", [BOX_CXCYWH] = "cxcywh"};
    return order < COUNT_OF(names) ? names[order] : NULL;
}
