"""NNAPI's operations on images against NumPy, in every form of padding, layout and type."""

import dataclasses
import itertools

import numpy as np
import pytest
from nnapi_cases import activate, check, draw, in_layout, library, operand_of, quantized, reals_of
from nnapi_driver import Compiled, Operand, assert_close

__all__ = ["library"]

SAME, VALID = 1, 2
layouts = pytest.mark.parametrize("nchw", [False, True])
paddings = pytest.mark.parametrize("padding", [SAME, VALID, (1, 2, 0, 1)])
encodings = pytest.mark.parametrize("kind", ["float", "uint8", "channels", "int8"])


def padding_operands(padding):
    return padding if isinstance(padding, tuple) else (padding,)


def amounts_of(padding, sizes, window, strides):
    """Before and after, for the height and then the width."""
    if isinstance(padding, tuple):
        return [padding[2:], padding[:2]]
    totals = [
        max((-(-size // stride) - 1) * stride + reach - size, 0) if padding == SAME else 0
        for size, reach, stride in zip(sizes, window, strides, strict=True)
    ]
    return [(total // 2, total - total // 2) for total in totals]


def windows_of(image, window, padding, strides, filler=0.0):
    amounts = amounts_of(padding, image.shape[1:3], window, strides)
    padded = np.pad(image, [(0, 0), *amounts, (0, 0)], constant_values=filler)
    windows = np.lib.stride_tricks.sliding_window_view(padded, window, (1, 2))
    return windows[:, :: strides[0], :: strides[1]]


def convolve(image, kernel, padding, strides, dilations=(1, 1)):
    window = [
        (size - 1) * step + 1 for size, step in zip(kernel.shape[1:3], dilations, strict=True)
    ]
    taps = windows_of(image, window, padding, strides)[..., :: dilations[0], :: dilations[1]]
    groups = image.shape[3] // kernel.shape[3]
    pairs = zip(np.split(taps, groups, 3), np.split(kernel, groups), strict=True)
    return np.concatenate([np.einsum("nhwcyx,oyxc->nhwo", *pair) for pair in pairs], 3)


def layer(random, kind, image_shape, kernel_shape, axis=0):
    """The image, filter and bias as operands and as reals, and what encodes the output."""
    channels = kernel_shape[axis]
    reals = draw(random, *image_shape), draw(random, *kernel_shape), draw(random, channels)
    if kind == "float":
        return reals, reals, lambda output: output
    dtype, offset = (np.int8, -128) if kind == "int8" else (np.uint8, 0)
    image = quantized(reals[0], 0.01, 120 + offset, dtype)
    if kind == "uint8":
        kernel = quantized(reals[1], 0.01, 131)
        real_kernel, scales, bias_scale = reals_of(kernel), 0.01, 1e-4
    else:
        scales, bias_scale = random.uniform(0.008, 0.02, channels).astype(np.float32), 0
        spread = np.expand_dims(scales, [other for other in range(4) if other != axis])
        stored = np.round(reals[1] / spread).astype(np.int8)
        kernel = Operand("TENSOR_QUANT8_SYMM_PER_CHANNEL", kernel_shape, 0, 0, stored, scales, axis)
        real_kernel = stored * spread
    steps = np.round(reals[2] / (0.01 * scales)).astype(np.int32)
    bias = Operand("TENSOR_INT32", steps.shape, bias_scale, value=steps)
    return (
        (image, kernel, bias),
        (reals_of(image), real_kernel, steps * 0.01 * scales),
        lambda output: quantized(output, 0.05, 100 + offset, dtype),
    )


@layouts
@paddings
@encodings
@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D", "GROUPED_CONV_2D"])
def test_convolutions(library, name, kind, padding, nchw):
    random = np.random.default_rng(1)
    shape, axis, split, dilations = {
        "CONV_2D": ((5, 2, 3, 4), 0, (), (2, 1)),
        "DEPTHWISE_CONV_2D": ((1, 2, 3, 8), 3, (2,), (1, 2)),
        "GROUPED_CONV_2D": ((6, 2, 3, 2), 0, (2,), ()),
    }[name]
    (image, *weights), (values, kernel, bias), encode = layer(
        random, kind, (2, 7, 8, 4), shape, axis
    )
    kernel = kernel.transpose(3, 1, 2, 0) if axis == 3 else kernel
    sums = convolve(values, kernel, padding, (1, 2), dilations or (1, 1)) + bias
    parameters = [*padding_operands(padding), 2, 1, *split, 1, nchw, *dilations[::-1]]
    expected = in_layout(encode(activate(sums, 1)), nchw)
    check(library, name, [in_layout(image, nchw), *weights, *parameters], expected)


@layouts
@encodings
def test_a_layer_feeds_both_the_next_and_the_caller(library, kind, nchw):
    random = np.random.default_rng(8)
    (image, *first), (values, *first_reals), encode = layer(
        random, kind, (1, 5, 6, 3), (4, 2, 2, 3)
    )
    (_, *second), (_, kernel, bias), _ = layer(random, kind, (1, 5, 6, 4), (2, 1, 1, 4))
    middle = operand_of(
        encode(convolve(values, first_reals[0], SAME, (1, 1)) + first_reals[1]), False
    )
    image = operand_of(in_layout(image, nchw), False)
    result = dataclasses.replace(middle, dims=(), value=None)
    constants = [operand_of(value, False) for value in (*first, *second, SAME, 1, 0, nchw)]
    operands = [dataclasses.replace(image, value=None), *constants, result, result]
    layers = [
        ("CONV_2D", [0, 1, 2, 5, 6, 6, 7, 8], [9]),
        ("CONV_2D", [9, 3, 4, 5, 6, 6, 7, 8], [10]),
    ]
    found = Compiled(library, operands, layers, [0], [9, 10]).run([image.value], [120, 60])
    between, last = (output.transpose(0, 2, 3, 1) if nchw else output for output in found)
    assert_close(between, middle.value)
    if kind != "float":  # a step of the bias follows the scale of the layer's input
        between, bias = reals_of(dataclasses.replace(middle, value=between)), bias * 5
    assert_close(
        last, operand_of(encode(convolve(between, kernel, SAME, (1, 1)) + bias), False).value
    )


@layouts
@paddings
@encodings
def test_transposed_convolution(library, kind, padding, nchw):
    random = np.random.default_rng(2)
    (image, *weights), (values, kernel, bias), encode = layer(
        random, kind, (2, 3, 4, 2), (3, 3, 2, 2)
    )
    strides = 2, 3
    full = np.zeros((2, 7, 12, 3))
    for row, column in itertools.product(range(3), range(4)):
        share = np.einsum("nc,oyxc->nyxo", values[:, row, column], kernel)
        full[:, 2 * row : 2 * row + 3, 3 * column : 3 * column + 2] += share
    sizes = {SAME: (5, 12), VALID: (7, 11)}.get(padding, (6, 8))
    (top, _), (left, _) = amounts_of(padding, sizes, (3, 2), strides)
    sums = full[:, top : top + sizes[0], left : left + sizes[1]] + bias
    shape = [] if isinstance(padding, tuple) else [list(in_layout(sums, nchw).shape)]
    parameters = [*shape, *padding_operands(padding), 3, 2, 2, nchw]
    expected = in_layout(encode(activate(sums, 2)), nchw)
    check(library, "TRANSPOSE_CONV_2D", [in_layout(image, nchw), *weights, *parameters], expected)


@layouts
@paddings
@pytest.mark.parametrize("name", ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"])
def test_pools(library, name, padding, nchw):
    image = draw(np.random.default_rng(3), 2, 5, 7, 3, scale=3)
    windows = windows_of(image, (2, 3), padding, (1, 2), np.nan)
    result = {
        "AVERAGE_POOL_2D": np.nanmean(windows, (4, 5)),
        "MAX_POOL_2D": np.nanmax(windows, (4, 5)),
        "L2_POOL_2D": np.sqrt(np.nanmean(windows**2, (4, 5))),
    }[name]
    parameters = [*padding_operands(padding), 2, 1, 3, 2, 1, nchw]
    check(
        library, name, [in_layout(image, nchw), *parameters], in_layout(activate(result, 1), nchw)
    )


@layouts
@pytest.mark.parametrize("sizes", [(7, 2), (1.875, 0.75)])
def test_bilinear_resize_by_size_and_by_scale(library, sizes, nchw):
    image = expected = draw(np.random.default_rng(4), 2, 3, 4, 2)
    for axis, size in (1, 2), (2, 7):
        old = np.arange(image.shape[axis])
        places = np.arange(size) * len(old) / size
        lines = np.array([np.interp(places, old, unit) for unit in np.eye(len(old))])
        expected = np.moveaxis(np.tensordot(expected, lines, (axis, 0)), -1, axis)
    inputs = [in_layout(image, nchw), *sizes, nchw]
    check(library, "RESIZE_BILINEAR", inputs, in_layout(expected, nchw))


@layouts
def test_blocks_move_both_ways(library, nchw):
    image = draw(np.random.default_rng(5), 2, 4, 6, 3)
    blocks = image.reshape(2, 2, 2, 3, 2, 3)
    deep = in_layout(blocks.transpose(0, 1, 3, 2, 4, 5).reshape(2, 2, 3, 12), nchw)
    batched = in_layout(blocks.transpose(2, 4, 0, 1, 3, 5).reshape(8, 2, 3, 3), nchw)
    image = in_layout(image, nchw)
    check(library, "SPACE_TO_DEPTH", [image, 2, nchw], deep)
    check(library, "DEPTH_TO_SPACE", [deep, 2, nchw], image)
    check(library, "SPACE_TO_BATCH_ND", [image, [2, 2], [[0, 0], [0, 0]], nchw], batched)
    check(library, "BATCH_TO_SPACE_ND", [batched, [2, 2], nchw], image)


@layouts
def test_instance_normalization(library, nchw):
    image = draw(np.random.default_rng(6), 2, 3, 4, 5)
    centered = image - image.mean((1, 2), keepdims=True)
    expected = 1.5 * centered / np.sqrt(image.var((1, 2), keepdims=True) + 0.125) - 0.25
    inputs = [in_layout(image, nchw), 1.5, -0.25, 0.125, nchw]
    check(library, "INSTANCE_NORMALIZATION", inputs, in_layout(expected, nchw))


@layouts
@pytest.mark.parametrize("is_training", [False, True])
def test_batch_normalization(library, is_training, nchw):
    random = np.random.default_rng(7)
    image, scales, offsets, means = draw(random, 2, 3, 4, 5), *draw(random, 3, 5)
    variances = np.abs(draw(random, 5))
    used = (image.mean((0, 1, 2)), image.var((0, 1, 2))) if is_training else (means, variances)
    expected = (image - used[0]) / np.sqrt(used[1] + 0.125) * scales + offsets
    layout = quantized(np.frombuffer(b"NCHW" if nchw else b"NHWC", np.uint8), 1)
    inputs = [in_layout(image, nchw), scales, offsets, means, variances, is_training, layout, 0.125]
    check(library, "FUSED_BATCH_NORM_V3_EX", inputs, in_layout(expected, nchw))
