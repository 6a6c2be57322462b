"""Operators that only move data, against NumPy, and against LiteRT where it adds rules."""

import numpy as np
import pytest
from model_builder import Encoding, Node, Tensor, constant, indices, tensor_type, variable
from oracle import litert_reference
from random_cases import REAL_TYPES, SAME, result_like, scale_of, seeds

pytest_plugins = ["operator_fixtures"]

SIZED_TYPES = [*REAL_TYPES, "float16", "float64", "int16", "int32", "uint32", "int64", "bool"]


def assert_moves(check, operator, inputs, expected, **options):
    node = Node(operator, inputs, result_like(inputs[0]), options)
    check.agrees(node, expected=np.asarray(expected))


def any_input(draw, least_rank=0, most_rank=8):
    dtype = draw.choice(draw.choice([REAL_TYPES, SIZED_TYPES]))
    shape = draw.shape(least_rank, most_rank) if draw.chance(0.6) else draw.shape(4, 4)
    return draw.input(dtype, shape)


def index_type(draw):
    return draw.choice(["int32", "int64"])


@seeds(12)
def test_reshape(check, draw):
    source = any_input(draw)
    shape = [int(size) for size in draw.random.permutation([1, *source.values.shape])[:8]]
    shape[draw.axis(len(shape))] = -1
    expected = source.values.reshape(shape)
    if draw.chance(0.5):
        assert_moves(check, "RESHAPE", [source], expected, newShape=shape)
    else:
        assert_moves(check, "RESHAPE", [source, indices(shape, index_type(draw))], expected)


@pytest.mark.parametrize(
    ("shape", "shape_input", "new_shape"),
    [
        ((1, 1), [], [0]),
        ((1, 1), [], []),
        ((2, 3), [indices([[9]])], [3, 2]),
        ((2, 3), [indices([6])], [3, 2]),
    ],
)
def test_reshape_as_old_converters_wrote_it(check, draw, shape, shape_input, new_shape):
    inputs = [draw.input("float32", shape), *shape_input]
    check.agrees(Node("RESHAPE", inputs, Tensor("float32"), {"newShape": new_shape}))


@pytest.mark.parametrize("axes", [None, [0], [-2, 2], [2, 2]])
def test_squeeze(check, draw, axes):
    source = draw.input("int8", (1, 3, 1, 1, 5))
    check.agrees(Node("SQUEEZE", [source], result_like(source), {"squeezeDims": axes}))


@seeds(6)
def test_expand_dims(check, draw):
    source = any_input(draw, 0, 7)
    axis = draw.axis(source.values.ndim + 1)
    inputs = [source, indices(axis, index_type(draw))]
    assert_moves(check, "EXPAND_DIMS", inputs, np.expand_dims(source.values, axis))


@seeds(4)
def test_shape(check, draw):
    source = any_input(draw)
    expected = np.array(source.values.shape, index_type(draw))
    check.agrees(Node("SHAPE", [source], Tensor(expected.dtype)), expected=expected)


def test_shape_arithmetic_feeds_a_reshape(check, draw):
    """What converters emit for a flatten with an unknown batch size."""
    source = draw.input("float32", (3, 2, 4, 5))
    shape, batch, doubled, new_shape = (Tensor("int32") for _ in range(4))
    first_element = [shape, indices([0]), indices([1]), indices([1])]
    check.agrees(
        Node("SHAPE", [source], shape, {"outType": tensor_type("int32")}),
        Node("STRIDED_SLICE", first_element, batch, {"shrinkAxisMask": 1}),
        Node("MUL", [batch, indices(2)], doubled),
        Node("PACK", [doubled, indices(-1)], new_shape, {"valuesCount": 2}),
        Node("RESHAPE", [source, new_shape], Tensor("float32")),
    )


def sibling(draw, source, axis=None):
    """Another input like `source`, of another length along `axis`."""
    shape = list(source.values.shape)
    if axis is not None:
        shape[axis] = draw.choice([1, 2, 5, 16])
    make = draw.choice([variable, variable, constant])
    return make(draw.values(source.dtype, shape), source.encoding)


@seeds(24)
def test_concatenation(check, draw):
    source = any_input(draw, 1)
    axis = draw.choice([-1, draw.axis(source.values.ndim)])
    inputs = [source, *(sibling(draw, source, axis) for _ in range(draw.integer(0, 4)))]
    inputs += inputs[: draw.integer(0, 1)]
    expected = np.concatenate([tensor.values for tensor in inputs], axis)
    assert_moves(check, "CONCATENATION", inputs, expected, axis=axis)


@seeds(6)
@pytest.mark.parametrize("operator", ["CONCATENATION", "PACK"])
def test_joining_rescales_uint8(check, draw, operator):
    shape = draw.shape(4, 4)
    first = draw.input("uint8", shape)
    second = draw.input("uint8", shape, draw.scale_near(scale_of(first)))
    output = draw.choice([result_like(first), draw.output("uint8", scale_of(first))])
    options = {"axis": draw.integer(0, 3)}
    node = Node("CONCATENATION", [first, second], output, options)
    expected = litert_reference([node])
    if operator == "PACK":
        node = Node("PACK", node.inputs, output, options | {"valuesCount": 2})
        expected = np.stack(np.split(expected, 2, options["axis"]), options["axis"])
    check.agrees(node, expected=expected)


@seeds(9)
def test_pack(check, draw):
    source = any_input(draw, 0, 7)
    axis = draw.axis(source.values.ndim + 1)
    inputs = [source, *(sibling(draw, source) for _ in range(draw.integer(0, 3)))]
    expected = np.stack([tensor.values for tensor in inputs], axis)
    assert_moves(check, "PACK", inputs, expected, axis=axis, valuesCount=len(inputs))


def pad_amounts(draw, rank):
    amounts = draw.random.integers(0, 4 if rank < 6 else 2, (rank, 2))
    return amounts * (draw.random.random((rank, 1)) < 0.6)


@seeds(9)
@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_pad_with_real_zero(check, draw, dtype):
    source = draw.input(dtype, draw.shape(4, 4) if draw.chance(0.7) else draw.shape(1, 5))
    amounts = indices(pad_amounts(draw, source.values.ndim), index_type(draw))
    check.agrees(Node("PAD", [source, amounts], result_like(source)))


@seeds(12)
def test_pad_with_a_value(check, draw):
    source = any_input(draw, 1)
    amounts = pad_amounts(draw, source.values.ndim)
    value = draw.choice([variable, constant])(draw.values(source.dtype, ()), source.encoding)
    expected = np.pad(source.values, amounts, constant_values=value.values)
    assert_moves(check, "PADV2", [source, indices(amounts), value], expected)


@seeds(18)
def test_transpose(check, draw):
    source = any_input(draw, 1)
    rank = source.values.ndim
    order = draw.random.permutation(rank) - rank * draw.random.integers(0, 2, rank)
    assert_moves(check, "TRANSPOSE", [source, indices(order)], source.values.transpose(order))


def draw_entry(draw, size):
    if draw.chance(0.2):
        return draw.integer(-size, size - 1)
    ends = sorted(draw.integer(0, size + 1) for _ in range(2))
    step = draw.choice([1, 1, 1, 2, 3, -1, -2])
    begin, end = ([None, end, end - size - 1] for end in (ends if step > 0 else ends[::-1]))
    return slice(draw.choice(begin), draw.choice(end), step)


def draw_subscript(draw, shape):
    entries = [draw_entry(draw, size) for size in shape]
    first, last = sorted(draw.integer(0, len(shape)) for _ in range(2))
    entries = draw.choice([entries, entries[: first + 1], [*entries[:first], ..., *entries[last:]]])
    if draw.chance(0.3):
        entries.insert(draw.integer(0, len(entries)), None)
    return entries


def strided_slice(source, entries):
    """The node for NumPy's `source[*entries]`."""

    def mask(test):
        return sum(1 << number for number, entry in enumerate(entries) if test(entry))

    def bounds(entry):
        if isinstance(entry, slice):
            return entry.start or 0, entry.stop or 0, entry.step
        return (entry, entry + 1, 1) if isinstance(entry, int) else (0, 0, 1)

    options = {
        "beginMask": mask(lambda entry: isinstance(entry, slice) and entry.start is None),
        "endMask": mask(lambda entry: isinstance(entry, slice) and entry.stop is None),
        "ellipsisMask": mask(lambda entry: entry is ...),
        "newAxisMask": mask(lambda entry: entry is None),
        "shrinkAxisMask": mask(lambda entry: isinstance(entry, int)),
    }
    vectors = [indices(vector) for vector in zip(*map(bounds, entries), strict=True)]
    return Node("STRIDED_SLICE", [source, *vectors], result_like(source), options)


@seeds(45)
def test_strided_slice(check, draw):
    source = any_input(draw, 1, 7)
    entries = draw_subscript(draw, source.values.shape)
    check.agrees(strided_slice(source, entries), expected=np.asarray(source.values[*entries]))


def test_strided_slice_with_the_largest_bounds(check, draw):
    source = draw.input("int8", (4, 5, 6))
    most, least = 2**31 - 1, -(2**31)
    entries = [slice(least, most, most), slice(most, least, least), slice(most, least, -1)]
    check.agrees(strided_slice(source, entries), expected=source.values[*entries])


@pytest.mark.parametrize(("begin", "length", "step"), [(2, 4, 1), (-5, 3, 2), (7, -4, -1)])
def test_strided_slice_with_an_end_that_is_a_length(check, draw, begin, length, step):
    node = strided_slice(draw.input("float32", (10,)), [slice(begin, length, step)])
    node.options["offset"] = True
    check.agrees(node)


def zeros(*shape):
    return np.zeros(shape, np.float32)


UNIT_STRIDES = {"padding": SAME, "strideH": 1, "strideW": 1}
POOL_OPTIONS = UNIT_STRIDES | {"filterHeight": 2, "filterWidth": 2}
FILTER = constant(zeros(4, 3, 3, 2))


@pytest.mark.parametrize(
    ("operator", "shape", "other_inputs", "options", "expected"),
    [
        ("ADD", (0, 3), [variable(zeros(1, 3))], {}, zeros(0, 3)),
        ("ARG_MAX", (0, 3), [indices([1])], {}, np.zeros(0, np.int32)),
        ("CONCATENATION", (2, 0), [variable(zeros(2, 3) + 1)], {"axis": 1}, zeros(2, 3) + 1),
        ("CONV_2D", (0, 5, 5, 2), [FILTER], UNIT_STRIDES, zeros(0, 5, 5, 4)),
        ("CONV_2D", (1, 0, 5, 2), [FILTER], UNIT_STRIDES, zeros(1, 0, 5, 4)),
        ("FULLY_CONNECTED", (0, 3), [constant(zeros(4, 3))], {}, zeros(0, 4)),
        ("MAX_POOL_2D", (1, 3, 3, 0), [], POOL_OPTIONS, zeros(1, 3, 3, 0)),
        ("MEAN", (1, 0, 3, 2), [indices([1, 2])], {}, zeros(1, 2) + np.nan),
        ("PAD", (0, 2), [indices([[1, 2], [0, 1]])], {}, zeros(3, 3)),
        ("RELU", (0,), [], {}, zeros(0)),
        ("RESHAPE", (2, 0, 3), [indices([-1, 6])], {}, zeros(0, 6)),
        ("RESHAPE", (2, 0, 3), [indices([0, -1])], {}, zeros(0, 6)),
        ("SOFTMAX", (2, 0), [], {"beta": 1}, zeros(2, 0)),
        ("TRANSPOSE", (2, 0), [indices([1, 0])], {}, zeros(0, 2)),
    ],
)
def test_empty_input(check, operator, shape, other_inputs, options, expected):
    inputs = [variable(zeros(*shape)), *other_inputs]
    check.agrees(Node(operator, inputs, Tensor(expected.dtype), options), expected=expected)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_moves_that_change_the_scale_are_not_cancelled(check, dtype):
    """They copy the stored values, which then stand for other numbers."""
    stored = np.arange(6, dtype=dtype).reshape(2, 3)
    there = Node(
        "TRANSPOSE",
        [variable(stored, Encoding(1.0)), indices([1, 0])],
        Tensor(dtype, Encoding(2.0)),
    )
    back = Node("TRANSPOSE", [there.output, indices([1, 0])], Tensor(dtype, Encoding(2.0)))
    real = Node("DEQUANTIZE", [back.output], Tensor("float32"))
    check.agrees(there, back, real, expected=np.float32(stored) * 2)
