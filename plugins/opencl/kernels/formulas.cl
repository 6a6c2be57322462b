// The element-wise operators that OpenCL lacks. They treat NaN as the reference does. As macros,
// they cost nothing to compile unless used, and the generator passes them only variables.

#define plus(a, b) ((a) + (b))
#define minus(a, b) ((a) - (b))
#define times(a, b) ((a) * (b))
#define over(a, b) ((a) / (b))
#define larger(a, b) select(b, a, (a) > (b))
#define smaller(a, b) select(b, a, (a) < (b))
#define squared_difference(a, b) square((a) - (b))

#define negated(x) (-(x))
#define square(x) ((x) * (x))
#define signum(x) convert_float4(((x) < 0.0f) - ((x) > 0.0f)) // a true lane is -1

#define relu(x) bounded(x, 0.0f, INFINITY)
#define relu6(x) bounded(x, 0.0f, 6.0f)
#define relu_n1_to_1(x) bounded(x, -1.0f, 1.0f)
#define relu_0_to_1(x) bounded(x, 0.0f, 1.0f)
#define prelu(x, slope) select((x) * (slope), x, (x) >= 0.0f)
#define leaky_relu(x, slope) select((x) * (slope), x, (x) > 0.0f)
#define elu(x) select(x, expm1(x), (x) < 0.0f)
#define logistic(x) (1.0f / (1.0f + exp(-(x))))
#define swish(x) (logistic(x) * (x))
#define hard_swish(x) ((x) * (relu6((x) + 3.0f) * (1.0f / 6.0f)))
#define gelu(x) (erfc(-M_SQRT1_2_F * (x)) * 0.5f * (x))
#define gelu_cubic(x) ((x) * (1.0f + 0.044715f * square(x)))
#define tanh_gelu(x) (logistic(M_SQRT2_F * M_2_SQRTPI_F * gelu_cubic(x)) * (x))
