// The codes and options of pools, resizes and the other operators on images.
#include "formats/tflite/operators.h"
#include "ops/operators.h"

static const struct tflite_option pool_options[] = {
    {"padding", 0, OPTION_PADDING},
    {"stride_width", 1, OPTION_INTEGER},
    {"stride_height", 2, OPTION_INTEGER},
    {"filter_width", 3, OPTION_INTEGER},
    {"filter_height", 4, OPTION_INTEGER},
    {"activation", 5, OPTION_ACTIVATION},
    {0},
};

static const struct tflite_option resize_bilinear_options[] = {
    {"align_corners", 2, OPTION_FLAG},
    {"half_pixel_centers", 3, OPTION_FLAG},
    {0},
};

static const struct tflite_option resize_nearest_options[] = {
    {"align_corners", 0, OPTION_FLAG},
    {"half_pixel_centers", 1, OPTION_FLAG},
    {0},
};

const struct tflite_operator tflite_image_operators[] = {
    {1, 5, &operator_average_pool_2d, .options = pool_options},
    {12, 5, &operator_l2_pool_2d, .options = pool_options},
    {17, 5, &operator_max_pool_2d, .options = pool_options},
    {23, 15, &operator_resize_bilinear, .options = resize_bilinear_options},
    {97, 74, &operator_resize_nearest_neighbor, .options = resize_nearest_options},
    {0},
};
