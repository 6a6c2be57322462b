"""The one list of operator cases that every backend runs against the reference.

A family is a function that spells out one case from seeded choices. Its cases are numbered, so that
it can take its variants in turn. TARSIA_TEST_ROUNDS=20 makes 20 times as many.
"""

import os
import struct
from dataclasses import dataclass

import numpy as np
from model_builder import Encoding, Node, Tensor, constant, indices, model_inputs, variable
from random_cases import ACTIVATIONS, SAME, VALID, Draw
from spelling import Attention, Speller

ROUNDS = int(os.environ.get("TARSIA_TEST_ROUNDS", "1"))

# With and without a partial vector of four, and on both sides of a panel of 64.
CHANNELS = [1, 3, 4, 6, 8, 12, 17, 24, 40, 67, 72]


class Case(Speller):
    def __init__(self, name, number):
        super().__init__(Draw(f"{name} {number}", number))
        self.number = number

    def turn(self, *options):
        return options[self.number % len(options)]

    def channels(self):
        return self.draw.choice(CHANNELS)

    def shape(self, least_rank=1, most_rank=5):
        rank = self.draw.integer(least_rank, most_rank)
        leading = [self.draw.integer(1, 5 if rank < 5 else 3) for _ in range(rank - 1)]
        return (*leading, self.channels()) if rank > 0 else ()

    def image_shape(self, channels, least=(1, 1)):
        sizes = [size + self.draw.integer(0, 7) for size in least]
        return (self.draw.choice([1, 1, 2]), *sizes, channels)

    def values(self, shape, scale=1):
        return np.asarray(self.draw.random.normal(0, scale, shape), np.float32)

    def input(self, shape, scale=1):
        return variable(self.values(shape, scale))

    def operand(self, shape):
        return self.draw.choice([constant, variable])(self.values(shape))

    def broadcast_shape(self, shape):
        ones = tuple(self.draw.choice([1, size]) for size in shape)
        return self.draw.choice([shape, shape[-1:], (), ones, ones[len(ones) // 2 :]])

    def weights(self, shape, fan_in):
        """Sometimes float16, as converters store them."""
        values = self.values(shape, 1 / np.sqrt(fan_in))
        if self.draw.chance(0.2):
            return self("DEQUANTIZE", constant(values.astype(np.float16)))
        return constant(values)

    def activation(self):
        return {"fusedActivationFunction": self.draw.choice(ACTIVATIONS)}

    def pair(self, *options):
        return self.draw.choice(options), self.draw.choice(options)

    def convolution(self, x, inputs, outputs, taps=(1, 1), **options):
        kernel = self.weights((outputs, *taps, inputs), inputs * taps[0] * taps[1])
        options = window_options() | options
        return self("CONV_2D", x, kernel, self.values([outputs]), **options)

    def depthwise(self, x, outputs, taps=(3, 3), **options):
        kernel = self.weights((1, *taps, outputs), taps[0] * taps[1])
        options = window_options() | options
        return self("DEPTHWISE_CONV_2D", x, kernel, self.values([outputs]), **options)

    def window(self, channels, taps, strides, dilations):
        """An image with same, valid or explicit padding, and the options of a filter over it."""
        spans = [(size - 1) * step + 1 for size, step in zip(taps, dilations, strict=True)]
        padding = self.draw.choice([SAME, SAME, VALID, None])
        x = self.input(self.image_shape(channels, (1, 1) if padding == SAME else spans))
        if padding is None:
            x = self("PAD", x, indices([(0, 0), self.pair(0, 1, 3), self.pair(0, 1, 3), (0, 0)]))
        options = window_options(SAME if padding == SAME else VALID, strides, dilations)
        return x, options | self.activation()


def window_options(padding=SAME, strides=(1, 1), dilations=(1, 1)):
    return {
        **{"padding": padding, "strideH": strides[0], "strideW": strides[1]},
        **{"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]},
    }


@dataclass(frozen=True)
class Family:
    spell: object
    count: int
    operators: frozenset[str]  # which its model must have, after Tarsia's passes

    def cases(self):
        """The nodes of each case. Inputs are exact in float16, so every precision gets the same."""
        for number in range(self.count * ROUNDS):
            case = Case(self.spell.__name__, number)
            self.spell(case)
            for tensor in model_inputs(case.nodes):
                if tensor.dtype == np.float32:
                    tensor.values = tensor.values.astype(np.float16).astype(np.float32)
            yield case.nodes


FAMILIES = {}


def family(count, operators):
    def register(spell):
        FAMILIES[spell.__name__] = Family(spell, count, frozenset(operators.split()))
        return spell

    return register


# ---- Products ----


@family(12, "conv_2d")
def convolutions(c):
    groups = c.turn(1, 1, 2, 1, 3, 1)
    taps = c.turn((3, 3), (1, 1), c.pair(1, 2, 3, 5), c.pair(1, 3))
    is_deep = c.number % 5 == 3  # few pixels and long sums, which a GPU splits
    inputs = c.draw.choice([128, 133]) if is_deep else c.channels()
    outputs = c.draw.choice([5, 8]) if is_deep else c.channels()
    strides = c.turn(c.pair(1, 2, 3), (1, 1), c.pair(1, 2))
    x, options = c.window(inputs * groups, taps, strides, c.pair(1, 1, 2, 3))
    c.convolution(x, inputs, outputs * groups, taps, **options)


@family(8, "depthwise_conv_2d")
def depthwise_convolutions(c):
    channels, multiplier = c.channels(), c.turn(1, 1, 1, c.draw.choice([2, 3, 4]))
    taps = c.turn((3, 3), (5, 5), c.pair(1, 2, 3, 7, 9))
    dilations = c.pair(2, 3) if c.number % 5 == 4 else (1, 1)
    x, options = c.window(channels, taps, c.pair(1, 1, 2, 2, 3), dilations)
    c.depthwise(x, channels * multiplier, taps, depthMultiplier=multiplier, **options)


@family(5, "transpose_conv transpose_conv_bias")
def transposed_convolutions(c):
    inputs, outputs = (130, 4) if c.number % 5 == 2 else (c.channels(), c.channels())
    taps, strides = c.pair(1, 2, 3, 4, 5), c.pair(1, 2, 2, 3)
    shape = c.image_shape(inputs)
    x, kernel = c.input(shape), constant(c.values((outputs, *taps, inputs), inputs**-0.5))
    bias = constant(c.values([outputs]))
    padding = c.draw.choice([SAME, VALID])
    if c.turn(False, True, False):
        options = struct.pack("<3i", 1 if padding == SAME else 2, strides[1], strides[0])
        node = Node("Convolution2DTransposeBias", [x, kernel, bias], Tensor(np.float32))
        node.custom_options = options
        c.nodes.append(node)
        return
    sizes = [
        (size - 1) * stride + (1 if padding == SAME else span) + c.draw.integer(0, stride - 1)
        for size, stride, span in zip(shape[1:3], strides, taps, strict=True)
    ]
    operands = [indices([shape[0], *sizes, outputs]), kernel, x, bias][: c.draw.choice([3, 4])]
    options = {"padding": padding, "strideH": strides[0], "strideW": strides[1]}
    c("TRANSPOSE_CONV", *operands, **options, **c.activation())


@family(6, "fully_connected")
def fully_connected_layers(c):
    depth, outputs = c.turn(c.channels(), 256, 131), c.channels()
    rows = c.turn((1,), c.shape(1, 2), (3,), (2, 5))
    is_constant = c.number % 6 != 3
    kernel = c.weights((outputs, depth), depth) if is_constant else c.input((outputs, depth))
    bias = [c.operand([outputs])] if c.draw.chance(0.7) else []
    options = {"keepNumDims": c.draw.chance(0.5), **c.activation()}
    c("FULLY_CONNECTED", c.input((*rows, depth)), kernel, *bias, **options)


@family(6, "batch_matmul")
def batched_products(c):
    height, depth, width = c.channels(), c.channels(), c.channels()
    adjoins_left, adjoins_right = c.turn(False, False, True, True), c.turn(False, True)
    batches = c.shape(1, 4)[:-1]
    left = (*c.broadcast_shape(batches), *((depth, height) if adjoins_left else (height, depth)))
    right = (width, depth) if adjoins_right else (depth, width)
    second = constant(c.values(right)) if c.number % 6 >= 4 else c.operand((*batches, *right))
    c("BATCH_MATMUL", c.input(left), second, adjX=adjoins_left, adjY=adjoins_right)


@family(6, "attention")
def attention(c):
    a = Attention(c.draw, c.draw.choice([16, 19, 35]), c.turn(70, 5, 32, 33, 1, 45))
    a.heads = c.draw.choice([(2,), (1, 3), (2, 2)])
    a.depth, a.value_depth = c.draw.choice([3, 8, 18]), c.turn(8, 33, 64, 5, 134, 72)
    scores = a.scores()
    if c.number % 6 == 0:
        # Only the last keys count, so a running softmax first meets blocks with no finite score.
        is_seen = np.tri(a.queries, a.keys, dtype=bool)[:, ::-1]
        scores = a("ADD", scores, np.where(is_seen, 0, -np.inf))
    if c.turn(False, True, False):
        scores = a.biased(scores)
    if c.turn(False, True):
        scores = a.masked(scores)
    a.finish(scores)
    c.nodes = a.nodes


@family(2, "attention")
def guarded_attention(c):
    """The first query sees no key, and its NaNs become zeros."""
    a = Attention(c.draw, 19, c.turn(70, 5))
    a.heads, a.depth, a.value_depth = (2,), 8, 5
    is_seen = np.tri(a.queries, a.keys, -1, dtype=bool)
    weights = a("SOFTMAX", a("ADD", a.scores(), np.where(is_seen, 0, -np.inf)), beta=1)
    is_nan = a("NOT_EQUAL", weights, weights)
    is_nan.dtype = np.dtype(bool)
    a.mix(a("SELECT_V2", is_nan, 0, weights))
    c.nodes = a.nodes


# ---- Images ----


@family(8, "max_pool_2d average_pool_2d l2_pool_2d")
def pools(c):
    operator = c.turn("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
    taps, strides = c.pair(1, 2, 3, 5), c.pair(1, 2, 3)
    padding = c.draw.choice([SAME, VALID])
    shape = c.image_shape(c.channels(), taps if padding == VALID else (1, 1))
    if c.number % 8 >= 6:
        taps, padding = shape[1:3], VALID
    options = {"filterHeight": taps[0], "filterWidth": taps[1], "padding": padding}
    c(operator, c.input(shape), strideH=strides[0], strideW=strides[1], **options, **c.activation())


@family(12, "resize_bilinear resize_nearest_neighbor")
def resizes(c):
    aligns, centers = c.turn((False, False), (True, False), (False, True))
    operator = c.turn("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
    size = indices(c.pair(1, 2, 5, 7, 12, 21))
    x = c.input(c.image_shape(c.channels()))
    c(operator, x, size, alignCorners=aligns, halfPixelCenters=centers)


# ---- Sums ----


@family(10, "mean sum reduce_max reduce_min")
def reductions(c):
    shape = c.turn(c.shape(), (2, 9, 11, c.channels()), c.shape(2), (3, 700), c.shape(4, 6))
    axes = [axis - c.draw.choice([0, len(shape)]) for axis in range(len(shape))]
    some = [axis for axis in axes if c.draw.chance(0.5)] or axes[:1]
    axes = c.turn(some, [1, 2], some, [-1], some)
    operator = c.turn("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
    # Away from zero, so that no sum is all cancellation.
    x = variable(c.values(shape) + (3 if operator == "REDUCE_MIN" else -3))
    c(operator, x, indices(axes), keepDims=c.draw.chance(0.5))


def rows(c):
    return c.input((*c.shape(1, 3)[:-1], c.draw.choice([2, 3, 8, 21, 64, 130, 1001])), 3)


@family(8, "softmax log_softmax")
def softmaxes(c):
    if c.turn(False, False, True):
        c("LOG_SOFTMAX", rows(c))
    else:
        c("SOFTMAX", rows(c), beta=c.draw.choice([1, 0.3, 40, -2]))


@family(6, "layer_norm l2_normalization")
def normalizations(c):
    x = rows(c)
    kind = c.turn("layer", "rms", "l2", "layer")
    if kind == "l2":
        c("L2_NORMALIZATION", x)
        return
    if kind == "layer":
        x.values += c.draw.choice([0, 50])
    width, last = x.values.shape[-1:], indices([-1])
    centered = c("SUB", x, c("MEAN", x, last, keepDims=True)) if kind == "layer" else x
    variance = c("MEAN", c("SQUARE", centered), last, keepDims=True)
    normal = c("MUL", centered, c("RSQRT", c("ADD", variance, 1e-3)))
    if c.draw.chance(0.7):
        c("ADD", c("MUL", normal, c.values(width)), c.values(width))


# ---- Element-wise ----

BINARY = ["ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "POW", "PRELU"]
UNARY = [
    *("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "ELU", "LOGISTIC", "HARD_SWISH", "TANH"),
    *("ABS", "NEG", "SIGN", "FLOOR", "CEIL", "ROUND", "SQUARE", "SQRT", "RSQRT", "EXP", "LOG"),
    *("SIN", "COS"),
]
SPECIAL_VALUES = [np.nan, np.inf, -np.inf, 0, -0.0, 0.5, 1.5, 2.5, -3, 6]


@family(len(BINARY) + 1, " ".join(BINARY).lower() + " add_n")
def binary_operators(c):
    operator, shape = c.turn(*BINARY, "ADD_N"), c.shape(0, 6)
    if operator == "ADD_N":
        c(operator, c.input(shape), c.operand(shape), c.operand(shape))
        return
    first, second = c.input(c.broadcast_shape(shape)), c.operand(c.broadcast_shape(shape))
    if operator == "POW":
        first.values = np.asarray(np.abs(first.values) + 0.5)
    if operator == "DIV":
        second.values = np.asarray(second.values + np.copysign(0.1, second.values), np.float32)
    c(operator, first, second, **(c.activation() if operator in BINARY[:4] else {}))


@family(len(UNARY) + 4, " ".join(UNARY).lower() + " leaky_relu gelu swish")
def unary_operators(c):
    """Each also meets infinities, NaN, and the values where it has a step or a kink."""
    values = c.values(c.draw.choice([(2, 3, 8), (37,)]), 2)
    values.flat[: len(SPECIAL_VALUES)] = SPECIAL_VALUES
    x, operator = variable(values), c.turn(*UNARY, "LEAKY_RELU", "GELU", "tanh GELU", "swish")
    if operator == "swish":
        c("MUL", x, c("LOGISTIC", x))
    elif operator.endswith("GELU"):
        c("GELU", x, approximate=operator != "GELU")
    else:
        c(operator, x, **({"alpha": 0.3} if operator == "LEAKY_RELU" else {}))


@family(3, "minimum maximum add")
def scalars_that_are_not_finite(c):
    c(c.turn("MINIMUM", "MAXIMUM", "ADD"), c.input([2, 4]), c.turn(np.inf, np.nan, -np.inf))


# ---- Moves ----


@family(6, "transpose")
def transposes(c):
    shape = c.turn(c.shape(2, 6), (2, 5, 3, 8), (9, 4, 12))
    order = c.draw.random.permutation(len(shape))
    c("TRANSPOSE", c.input(shape), indices(c.turn(order, (0, 2, 1, 3), order)))


@family(7, "slice strided_slice")
def slices(c):
    shape = c.shape(2)
    begins = [c.draw.integer(0, size - 1) for size in shape]
    if c.turn(True, False, False):
        sizes = [c.draw.choice([-1, 1, size - at]) for size, at in zip(shape, begins, strict=True)]
        c("SLICE", c.input(shape), indices(begins), indices(sizes))
        return
    masks = dict.fromkeys(["beginMask", "endMask", "shrinkAxisMask", "newAxisMask"], 0)
    skipped = c.draw.choice([0, 0, 1])
    entries = [(0, 0, 1)] * skipped
    for size, begin in list(zip(shape, begins, strict=True))[skipped:]:
        if c.draw.chance(0.15):
            masks["newAxisMask"] |= 1 << len(entries)
            entries.append((0, 0, 1))
        mask = c.draw.choice([None, None, "beginMask", "endMask", "shrinkAxisMask"])
        if mask is not None:
            masks[mask] |= 1 << len(entries)
        step = 1 if mask == "shrinkAxisMask" else c.draw.choice([1, 1, 2, -1, -3])
        entries.append((begin - c.draw.choice([0, size]), 100 * step, step))
    bounds = map(indices, zip(*entries, strict=True))
    c("STRIDED_SLICE", c.input(shape), *bounds, ellipsisMask=skipped, **masks)


@family(7, "reverse broadcast_to tile depth_to_space space_to_depth")
def rearrangements(c):
    shape = c.shape(2, 4)
    operator = c.turn("TILE", "REVERSE_V2", "BROADCAST_TO", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
    block = c.draw.choice([2, 3])
    if operator == "REVERSE_V2":
        c(operator, c.input(shape), indices([c.draw.axis(len(shape))]))
    elif operator == "BROADCAST_TO":
        c(operator, c.input(c.broadcast_shape(shape)), indices((2, *shape)))
    elif operator == "TILE":
        multiples = [*(c.draw.integer(2, 3) for _ in shape[1:]), c.turn(1, 3)]
        c(operator, c.input(shape), indices(multiples))
    elif operator == "DEPTH_TO_SPACE":
        c(operator, c.input(c.image_shape(shape[-1] * block**2)), blockSize=block)
    else:
        c(operator, c.input((2, 2 * block, 3 * block, shape[-1])), blockSize=block)


@family(6, "pad mirror_pad")
def pads(c):
    shape, operator = c.shape(), c.turn("PAD", "PADV2", "MIRROR_PAD")
    amounts = np.array([c.draw.choice([(0, 0), c.pair(0, 1, 2, 4)]) for _ in shape])
    amounts[c.draw.axis(len(shape))] = c.pair(1, 4, 5)
    if operator == "MIRROR_PAD":
        mode = c.turn(0, 1)
        most = np.array(shape)[:, None] - 1 + mode
        c(operator, c.input(shape), indices(np.minimum(amounts, most)), mode=mode)
    else:
        value = [c.operand(())] if operator == "PADV2" else []
        c(operator, c.input(shape), indices(amounts, c.draw.choice([np.int32, np.int64])), *value)


@family(6, "concatenation pack")
def concatenations(c):
    shape, count = c.turn(c.shape(), (2, 3, 5, 8)), c.draw.integer(2, 5)
    axis = c.turn(-1, -1, c.draw.axis(len(shape)), c.draw.axis(len(shape)))
    if c.turn(False, False, True):
        parts = [c.input(shape), *(c.operand(shape) for _ in range(count - 1))]
        c("PACK", *parts, axis=axis, valuesCount=count)
        return
    shapes = np.tile(shape, (count, 1))
    shapes[1:, axis] = [c.draw.choice(c.turn([1, 3, 6], [4, 12])) for _ in range(count - 1)]
    c("CONCATENATION", c.input(shape), *map(c.operand, shapes[1:]), axis=axis)


@family(4, "split split_v unpack")
def splits(c):
    """The parts are joined again in another order."""
    shape, count = list(c.turn(c.shape(), (2, 3, 8))), c.draw.integer(2, 4)
    axis = c.draw.axis(len(shape))
    operator = c.turn("SPLIT", "SPLIT_V", "UNPACK")
    sizes = [shape[axis], *(c.draw.choice(c.turn([1, 3], [4, 8])) for _ in range(count - 1))]
    shape[axis] = {"SPLIT": count * shape[axis], "SPLIT_V": sum(sizes), "UNPACK": count}[operator]
    x = c.input(shape)
    if operator == "UNPACK":
        c(operator, x, num=count, axis=axis)
    else:
        operands = (indices(axis), x) if operator == "SPLIT" else (x, indices(sizes), indices(axis))
        c(operator, *operands, numSplits=count)
    c.nodes[-1].further_outputs = [Tensor(np.float32) for _ in range(count - 1)]
    parts = reversed(c.nodes[-1].outputs)
    c("CONCATENATION", *(c("RESHAPE", part, indices([-1])) for part in parts), axis=0)


@family(3, "relu tanh")
def reshapes(c):
    shape = c.shape(2, 4)
    x = c("RELU", c.input((1, *shape)))
    forms = [("RESHAPE", x, indices([-1])), ("EXPAND_DIMS", x, indices(2)), ("SQUEEZE", x)]
    c("TANH", c(*c.turn(*forms)))


# ---- Fused chains ----


def chain(c, x, shape, length):
    """Element-wise nodes after `x`, which also read earlier ones and broadcast operands."""
    known = [x]
    for _ in range(length):
        operator = c.draw.choice(["ADD", "SUB", "MUL", "MAXIMUM", "PRELU", None, None])
        if operator is None:
            x = c(c.draw.choice(["TANH", "HARD_SWISH", "LOGISTIC", "ELU", "ABS"]), x)
        elif operator in ("ADD", "MUL") and c.draw.chance(0.3):
            x = c(operator, x, c.draw.choice(known))
        else:
            x = c(operator, x, c.operand(c.broadcast_shape(shape)))
        known.append(x)
    return x


@family(10, "conv_2d depthwise_conv_2d mean softmax transpose concatenation")
def fused_chains(c):
    shape = batches, height, width, channels = c.image_shape(c.channels(), (2, 2))
    x = c.input(shape)
    pool = {"filterHeight": 2, "filterWidth": 3, "strideH": 1, "strideW": 1}
    joined = (batches, height, width, 2 * channels)
    root, shape = c.turn(
        lambda: (c.convolution(x, channels, channels, (3, 3)), shape),
        lambda: (c.depthwise(x, channels), shape),
        lambda: (c.convolution(c.input(joined), channels, 2 * channels), joined),
        lambda: (c("MEAN", x, indices([1, 2]), keepDims=True), (batches, 1, 1, channels)),
        lambda: (c("SUM", x, indices([3])), shape[:3]),
        lambda: (c("SOFTMAX", x, beta=1), shape),
        lambda: (c("TRANSPOSE", x, indices([0, 3, 1, 2])), (batches, channels, height, width)),
        lambda: (c("CONCATENATION", x, c.input(shape), axis=3), joined),
        lambda: (c("MAX_POOL_2D", x, **pool), shape),
        lambda: (x, shape),
    )()
    chain(c, root, shape, c.draw.integer(2, 5))


# ---- Whole graphs ----


def random_layer(c, x, shape):
    """Returns a tensor and its shape."""
    batches, height, width, channels = shape
    other = c.channels()
    kind = c.draw.choice(["conv", "conv", "depthwise", "pool", "gate", "resize", "flip", "cpu"])
    if kind == "conv":
        return c.convolution(x, channels, other, c.pair(1, 3)), (*shape[:3], other)
    if kind == "depthwise":
        return c.depthwise(x, channels, **c.activation()), shape
    if kind == "pool":
        options = {"filterHeight": 3, "filterWidth": 3, "strideH": 2, "strideW": 2}
        halved = (batches, (height + 1) // 2, (width + 1) // 2, channels)
        return c("AVERAGE_POOL_2D", x, **options), halved
    if kind == "gate":
        return c("MUL", x, c("LOGISTIC", c("MEAN", x, indices([1, 2]), keepDims=True))), shape
    if kind == "resize":
        return c("RESIZE_BILINEAR", x, indices([6, 7])), (batches, 6, 7, channels)
    if kind == "flip":
        flipped = (batches, width, height, channels)
        return c("RESHAPE", x, indices(flipped)), flipped
    return c("CUMSUM", c("MUL", x, 0.5), indices(1)), shape


@family(3, "conv_2d cumsum")
def random_graphs(c):
    """Branches that join again, with nodes among them that a device leaves to the CPU."""
    shape = c.image_shape(c.channels(), (4, 4))
    known = [(c.input(shape), shape)]
    for _ in range(6):
        x, shape = random_layer(c, *c.draw.choice(known[-2:]))
        partners = [tensor for tensor, other in known if other == shape]
        if partners and c.draw.chance(0.6):
            x = c("ADD", x, c.draw.choice(partners))
        known.append((chain(c, x, shape, c.draw.choice([0, 0, 1])), shape))
    c("CONCATENATION", *(c("RESHAPE", x, indices([-1])) for x, _ in known[-3:]), axis=0)


@family(5, "conv_2d slice floor_div fully_connected add")
def unusual_forms(c):
    """Forms of common operators that a device is likely to decline."""
    x = c.input((1, 4, 4, 8))
    kind = c.number % 5
    if kind == 0:
        c("CONV_2D", x, c.input((4, 1, 1, 8)), c.values([4]), **window_options())
    elif kind == 1:
        c("SLICE", x, variable(np.int32([0, 1, 2, 3])), indices([1, 2, 2, 4]))
    elif kind == 2:
        c("FLOOR_DIV", x, 0.25)
    elif kind == 3:
        # Whole numbers up to 127 in every row, so that no backend's quantisation of them rounds.
        steps = c.draw.random.integers(-127, 128, (2, 4, 8))
        steps[..., 0] = 127
        kernel = constant(steps[0].astype(np.int8), Encoding(0.01))
        c("FULLY_CONNECTED", variable(steps[1].astype(np.float32)), kernel)
    else:
        terms = [variable(c.draw.values(np.int32, [6])) for _ in range(2)]
        c.nodes.append(Node("ADD", terms, Tensor(np.int32)))
