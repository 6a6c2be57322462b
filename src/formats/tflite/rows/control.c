// The codes and options of control flow and variables.
#include "formats/tflite/operators.h"
#include "ops/operators.h"

static const struct tflite_option if_options[] = {
    {"then", 0, OPTION_INTEGER}, {"else", 1, OPTION_INTEGER}, {0}};
static const struct tflite_option while_options[] = {
    {"condition", 0, OPTION_INTEGER}, {"body", 1, OPTION_INTEGER}, {0}};
static const struct tflite_option call_once_options[] = {{"subgraph", 0, OPTION_INTEGER}, {0}};
static const struct tflite_option composite_options[] = {{"subgraph", 1, OPTION_INTEGER}, {0}};
static const struct tflite_option handle_options[] = {
    {"container", 0, OPTION_TEXT}, {"name", 1, OPTION_TEXT}, {0}};

const struct tflite_operator tflite_control_operators[] = {
    {118, 92, &operator_if, .options = if_options},
    {119, 93, &operator_while, .options = while_options},
    {129, 103, &operator_call_once, .options = call_once_options},
    {142, 111, &operator_var_handle, .options = handle_options},
    {143, 0, &operator_read_variable, .options = NULL},
    {144, 0, &operator_assign_variable, .options = NULL},
    {206, SECOND_UNION + 21, &operator_call, .options = composite_options},
    {0},
};
