// Tells an .onnx file from others, also in a build that cannot read one.
#include <string.h>

#include "formats/onnx/file.h"

bool onnx_recognize(const unsigned char *bytes, size_t size) {
    // Writers put the IR version first, as a small number, and then one of producer_name,
    // producer_version, domain, model_version, doc_string, graph and opset_import. That tells a
    // damaged file too.
    static const unsigned char second_tags[] = {0x12, 0x1A, 0x22, 0x28, 0x32, 0x3A, 0x42};
    if (size > 2 && bytes[0] == MODEL_IR_VERSION << 3 && bytes[1] >= 1 && bytes[1] <= 0x7F &&
        memchr(second_tags, bytes[2], sizeof(second_tags)) != NULL) {
        return true;
    }
    const struct span file = {bytes, size};
    return protobuf_last(file, MODEL_IR_VERSION).integer != 0 &&
           protobuf_last(file, MODEL_GRAPH).type == WIRE_BYTES &&
           protobuf_last(file, MODEL_OPSET).type == WIRE_BYTES;
}
