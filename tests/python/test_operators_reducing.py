"""Pools, reductions and resizing, against LiteRT's reference kernels."""

import numpy as np
import pytest
from model_builder import Encoding, Node, Tensor, indices, tensor_type, variable
from random_cases import ACTIVATIONS, REAL_TYPES, SAME, VALID, result_like, scale_of, seeds

pytest_plugins = ["operator_fixtures"]

POOLS = ["AVERAGE_POOL_2D", "MAX_POOL_2D"]


def pool(draw, operator, source, size, padding):
    options = {
        "padding": padding,
        "filterHeight": size[0],
        "filterWidth": size[1],
        "strideH": draw.choice([1, 2, 2, 3]),
        "strideW": draw.choice([1, 2, 2, 5]),
        "fusedActivationFunction": draw.choice(ACTIVATIONS),
    }
    return Node(operator, [source], result_like(source), options)


@seeds(12)
@pytest.mark.parametrize("dtype", REAL_TYPES)
@pytest.mark.parametrize("operator", POOLS)
def test_pool(check, draw, operator, dtype):
    size = draw.choice([(2, 2), (3, 3), (draw.integer(1, 7), draw.integer(1, 13))])
    padding = draw.choice([SAME, VALID])
    source = draw.input(dtype, draw.image_shape(draw.channels(), *(size if padding else [])))
    check.agrees(pool(draw, operator, source, size, padding))


@seeds(3)
@pytest.mark.parametrize("dtype", REAL_TYPES)
@pytest.mark.parametrize("operator", POOLS)
def test_global_pool(check, draw, operator, dtype):
    shape = draw.image_shape(draw.channels(), 7, 7)
    check.agrees(pool(draw, operator, draw.input(dtype, shape), shape[1:3], VALID))


def int16_image(draw, shape):
    values = draw.random.integers(-(2**15), 2**15, shape, np.int16)
    return variable(values, Encoding(float(np.float32(draw.magnitude(1e-4, 1e-3)))))


@seeds(5)
@pytest.mark.parametrize("operator", [*POOLS, "L2_POOL_2D"])
def test_int16_and_l2_pools(check, draw, operator):
    size = (draw.integer(1, 5), draw.integer(1, 7))
    shape = draw.image_shape(draw.channels(), *size)
    source = int16_image(draw, shape) if operator in POOLS else draw.input("float32", shape)
    check.agrees(pool(draw, operator, source, size, draw.choice([SAME, VALID])))


@pytest.mark.parametrize("options", [{}, {"alignCorners": True}, {"halfPixelCenters": True}])
@pytest.mark.parametrize("operator", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
def test_int16_resize(check, draw, operator, options):
    source = int16_image(draw, draw.image_shape(draw.channels()))
    size = indices(draw.random.integers(1, 40, 2))
    check.agrees(Node(operator, [source, size], result_like(source), options))


@pytest.mark.parametrize("depth", [3, 8, 21])
@pytest.mark.parametrize("operator", ["ARG_MAX", "ARG_MIN"])
def test_first_of_equal_float_extremes(check, draw, operator, depth):
    source = variable(np.round(draw.values("float32", (50, depth)) / 4))
    expected = getattr(np, operator.lower().replace("_", ""))(source.values, 1)
    check.agrees(Node(operator, [source, indices(1)], Tensor("int64")), expected=expected)


def mean(draw, source, axes):
    output = draw.choice([result_like(source), draw.output(source.dtype, scale_of(source) / 2)])
    return Node("MEAN", [source, indices(axes)], output, {"keepDims": draw.chance(0.5)})


@seeds(9)
@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_mean_of_each_channel(check, draw, dtype):
    source = draw.input(dtype, draw.image_shape(draw.channels()))
    check.agrees(mean(draw, source, draw.choice([[1, 2], [2, 1], [-3, -2]])))


@seeds(9)
@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_mean_over_any_axes(check, draw, dtype):
    shape = draw.shape(1, 6)
    axes = [draw.axis(len(shape)) for _ in range(draw.integer(1, 3))]
    check.agrees(mean(draw, draw.input(dtype, shape), axes))


def test_mean_whose_sum_needs_more_than_32_bits(check):
    source = variable(np.full((1, 3000, 3000, 1), 250, np.uint8), Encoding(1))
    node = Node("MEAN", [source, indices([1, 2])], result_like(source))
    check.agrees(node, expected=np.uint8([[250]]))


@seeds(3)
@pytest.mark.parametrize("dtype", [*REAL_TYPES, "int32", "bool"])
@pytest.mark.parametrize("operator", ["ARG_MAX", "ARG_MIN"])
def test_position_of_the_extreme(check, draw, operator, dtype):
    shape = draw.shape(1, 5)
    axis = indices([draw.choice([-1, draw.axis(len(shape))])], draw.choice(["int32", "int64"]))
    output = Tensor(draw.choice(["int32", "int64"]))
    options = {"outputType": tensor_type(output.dtype)}
    check.agrees(Node(operator, [draw.input(dtype, shape), axis], output, options))


@seeds(4)
@pytest.mark.parametrize("dtype", REAL_TYPES)
@pytest.mark.parametrize(
    ("operator", "align_corners", "half_pixel_centers"),
    [
        ("RESIZE_BILINEAR", False, False),
        ("RESIZE_BILINEAR", False, True),
        ("RESIZE_BILINEAR", True, False),
        ("RESIZE_NEAREST_NEIGHBOR", False, False),
        ("RESIZE_NEAREST_NEIGHBOR", False, True),
        ("RESIZE_NEAREST_NEIGHBOR", True, False),
        ("RESIZE_NEAREST_NEIGHBOR", True, True),
    ],
)
def test_resize(check, draw, operator, align_corners, half_pixel_centers, dtype):
    shape = draw.image_shape(draw.channels())
    size = draw.choice([[2 * shape[1], 2 * shape[2]], *[draw.random.integers(1, 40, 2)] * 2])
    source = draw.input(dtype, shape)
    options = {"alignCorners": align_corners, "halfPixelCenters": half_pixel_centers}
    check.agrees(Node(operator, [source, indices(size)], result_like(source), options))


def test_int8_enlargement_stays_inside_the_image(check):
    """The step, rounded to 1/1024 of a pixel, carries the last samples beyond the input."""
    source = variable(np.full((1, 1, 2, 1), -7, np.int8), Encoding(1))
    node = Node("RESIZE_BILINEAR", [source, indices([1, 4000])], result_like(source))
    check.agrees(node, expected=np.full((1, 1, 4000, 1), -7, np.int8))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("operator", "sign"), [("REDUCE_MAX", -1), ("REDUCE_MIN", 1)])
def test_an_extreme_starts_from_a_finite_float(check, operator, sign, axis):
    values = np.full((19, 37), sign * np.inf, np.float32)
    values[3, 20] = 5
    check.agrees(Node(operator, [variable(values), indices([axis])], Tensor(np.float32)))
