"""Operators that scatter, search, sort or look up agree with LiteRT."""

import numpy as np
import pytest
from model_builder import Encoding, Node, Tensor, constant, indices, packed, tensor_type, variable
from random_cases import result_like, seeds, supplied

pytest_plugins = ["operator_fixtures"]

TYPES = ["float32", "int8", "uint8", "int32", "int64"]
INDEX_TYPES = [np.int32, np.int64]


def small_shape(draw, least_rank=1, most_rank=4):
    return [draw.integer(1, 5) for _ in range(draw.integer(least_rank, most_rank))]


@pytest.mark.parametrize("dtype", [*TYPES, "bool"])
def test_scatter_nd(check, draw, dtype):
    shape = small_shape(draw)
    depth = draw.integer(1, len(shape))
    coordinates = supplied(draw.random.integers(0, shape[:depth], (2, 5, depth)))
    updates = draw.input(dtype, [2, 5, *shape[depth:]])
    check.agrees(Node("SCATTER_ND", [coordinates, updates, indices(shape)], result_like(updates)))


@seeds(4)
def test_sparse_to_dense(check, draw):
    shape = small_shape(draw, 2) if draw.seed >= 2 else [9]
    index_type = draw.choice(INDEX_TYPES)
    coordinates = draw.random.integers(0, shape, (3, len(shape)))
    coordinates = [coordinates[0, 0], coordinates[:, 0], coordinates, coordinates][draw.seed]
    values = draw.input(draw.choice(TYPES), [(), (3,)][draw.seed % 2])
    default = constant(draw.values(values.dtype, ()), values.encoding)
    inputs = [supplied(coordinates, index_type), indices(shape, index_type), values, default]
    check.agrees(Node("SPARSE_TO_DENSE", inputs, result_like(values)))


@seeds(4)
def test_dynamic_update_slice(check, draw):
    shape = small_shape(draw)
    source = draw.input(draw.choice(["float32", "int8", "int32", "int64", "bool"]), shape)
    sizes = [draw.integer(1, size) for size in shape]
    update = variable(draw.values(source.dtype, sizes), source.encoding)
    begins = supplied([draw.integer(-1, size) for size in shape], draw.choice(INDEX_TYPES))
    check.agrees(Node("DYNAMIC_UPDATE_SLICE", [source, update, begins], result_like(source)))


@seeds(4)
def test_diagonals(check, draw):
    shape = small_shape(draw, 2)
    source = draw.input(draw.choice(TYPES), shape)
    diagonals = variable(draw.values(source.dtype, [*shape[:-2], min(shape[-2:])]), source.encoding)
    check.agrees(Node("MATRIX_DIAG", [source], result_like(source)))
    check.agrees(Node("MATRIX_SET_DIAG", [source, diagonals], result_like(source)))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_segment_sum(check, draw, dtype):
    segments = indices([0, 0, 1, 2, 2, 2, 3])
    check.agrees(Node("SEGMENT_SUM", [draw.input(dtype, (7, 2, 9)), segments], Tensor(dtype)))


@pytest.mark.parametrize("function", ["SUM", "PROD", "MIN", "MAX"])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_unsorted_segments(check, draw, dtype, function):
    leading = draw.choice([[11], [3, 4]])
    segments = supplied(draw.random.integers(-1, 4, leading))
    inputs = [draw.input(dtype, [*leading, 5]), segments, indices(draw.choice([4, 5]))]
    check.agrees(Node(f"UNSORTED_SEGMENT_{function}", inputs, Tensor(dtype)))


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        *[(1, "float32"), (1, "int8"), (2, "float64"), (2, "int32"), (3, "int16")],
        *[(3, "float32"), (4, "int64"), (4, "uint8"), (5, "bool"), (6, "bool")],
    ],
)
def test_reduce_window(check, draw, function, dtype):
    """LiteRT's reference kernels lack it."""
    source = variable(draw.values(dtype, (4, 7, 9)))
    initial = np.array(function != 6, dtype)
    sizes, strides, dilations = ([draw.integer(1, 2) for _ in range(3)] for _ in range(3))
    spans = (np.array(sizes) - 1) * dilations + 1
    windows = np.lib.stride_tricks.sliding_window_view(source.values, spans)
    windows = windows[tuple(slice(None, None, step) for step in [*strides, *dilations])]
    fold = [np.add, np.multiply, np.minimum, np.maximum, np.logical_and, np.logical_or]
    expected = fold[function - 1].reduce(windows, (3, 4, 5), dtype, initial=initial)
    lists = [indices(values, np.int64) for values in (sizes, strides, dilations)]
    inputs = [source, constant(initial), *lists]
    node = Node("REDUCE_WINDOW", inputs, Tensor(dtype), {"reduceFunction": function})
    check.agrees(node, expected=expected)


@pytest.mark.parametrize("dtype", [*TYPES, "int16"])
@seeds(2)
def test_top_k(check, draw, dtype):
    size = draw.choice([7, 300, 1000])
    source = draw.input(dtype, [*small_shape(draw, 0, 2), size])
    source.values = np.round(source.values)
    count = indices(min(draw.choice([1, 5, 70]), size), draw.choice([np.int16, np.int32]))
    positions = Tensor(draw.choice(["int16", "int32"]))
    check.agrees(Node("TOPK_V2", [source, count], result_like(source), {}, [positions]))


@pytest.mark.parametrize("given", [constant, variable])
@pytest.mark.parametrize("dtype", ["float32", "int8", "int16", "int64"])
def test_unique(check, draw, dtype, given):
    source = given(np.round(draw.values(dtype, 900)))
    positions = Tensor(draw.choice(["int32", "int64"]))
    options = {"idxOutType": tensor_type(positions.dtype)}
    check.agrees(Node("UNIQUE", [source], Tensor(dtype), options, [positions]))


@pytest.mark.parametrize("given", [constant, variable])
@pytest.mark.parametrize("dtype", ["bool", "float32", "uint8", "int64"])
def test_where(check, draw, dtype, given):
    shape = [*small_shape(draw, 0, 3), 6]
    source = given((draw.values(dtype, shape) * draw.values(bool, shape)).astype(dtype))
    check.agrees(Node("WHERE", [source], Tensor("int64")))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_bucketize(check, draw, dtype):
    source = draw.input(dtype, (3, 20))
    boundaries = np.sort(source.values[0, :11]).astype(np.float32)
    check.agrees(Node("BUCKETIZE", [source], Tensor("int32"), {"boundaries": boundaries}))


def test_rank(check, draw):
    check.agrees(Node("RANK", [draw.input("float32", (2, 1, 3))], Tensor("int32")))


@pytest.mark.parametrize("dtype", INDEX_TYPES)
def test_broadcast_args(check, dtype):
    shapes = [supplied([3, 1, 0], dtype), supplied([2, 1, 4, 1], dtype)]
    check.agrees(Node("BROADCAST_ARGS", shapes, Tensor(dtype)))


@pytest.mark.parametrize(
    ("source", "result"), [("int32", "uint32"), ("float32", "int16"), ("uint8", "int32")]
)
def test_bitcast(check, draw, source, result):
    check.agrees(Node("BITCAST", [variable(draw.values(source, (3, 4)))], Tensor(result)))


@pytest.mark.parametrize("dtype", ["float32", "int8", "int32"])
def test_embedding_lookup(check, draw, dtype):
    table = draw.input(dtype, (9, *small_shape(draw, 1, 3)))
    check.agrees(Node("EMBEDDING_LOOKUP", [supplied([8, 0, 3, 3]), table], result_like(table)))


@pytest.mark.parametrize(("dtype", "scales"), [("int8", 1), ("int8", 9), ("uint8", 1)])
def test_hybrid_embedding_lookup(check, draw, dtype, scales):
    table = constant(draw.values(dtype, (9, 3, 7)), Encoding(draw.magnitude(0.01, 1, scales)))
    check.agrees(Node("EMBEDDING_LOOKUP", [supplied([8, 0, 3, 3]), table], Tensor("float32")))


def test_embedding_lookup_to_float16(check, draw):
    table = constant(draw.values("int8", (9, 21)), Encoding(draw.magnitude(0.01, 1, 9)))
    check.agrees(Node("EMBEDDING_LOOKUP", [supplied([8, 0, 3]), table], Tensor("float16")))


@pytest.mark.parametrize("bits", [4, 2])
@pytest.mark.parametrize("scales", [1, 9, 18])
def test_packed_embedding_lookup(check, draw, scales, bits):
    values = draw.random.integers(-(2**bits) // 2, 2**bits // 2, (9, 64), np.int8)
    table = packed(values, bits=bits)
    if scales > 9:
        table.block_scales = constant(draw.magnitude(0.01, 1, (9, 2)).astype(np.float16))
    else:
        table.encoding = Encoding(draw.magnitude(0.01, 1, scales))
    check.agrees(Node("EMBEDDING_LOOKUP", [supplied([8, 0, 3, 3]), table], Tensor("float32")))


@pytest.mark.parametrize("combiner", [0, 1, 2])
def test_embedding_lookup_sparse(check, draw, combiner):
    dense = [[5, 4], [3, 2, 4]][combiner % 2]
    coordinates = np.argwhere(draw.random.random(dense) < 0.4)
    rows = supplied(draw.random.integers(0, 6, len(coordinates)))
    weights = supplied(draw.magnitude(0.1, 2, len(coordinates)), np.float32)
    inputs = [
        rows,
        supplied(coordinates),
        indices(dense),
        weights,
        draw.input("float32", (6, 2, 5)),
    ]
    check.agrees(Node("EMBEDDING_LOOKUP_SPARSE", inputs, Tensor("float32"), {"combiner": combiner}))


@pytest.mark.parametrize(("dtype", "row"), [("float32", [3]), ("int8", [2, 5]), ("int32", [])])
def test_hashtable_lookup(check, draw, dtype, row):
    table = draw.input(dtype, [5, *row])
    inputs = [supplied([7, -20, 1234, -11, 8, 2000, 0]), indices([-11, 0, 7, 9, 1234]), table]
    check.agrees(Node("HASHTABLE_LOOKUP", inputs, result_like(table), {}, [Tensor("uint8")]))


# With the seed's four bytes, on both sides of each length at which the hash changes its method.
@pytest.mark.parametrize("row_bytes", [1, 4, 12, 13, 28, 29, 60, 61, 124, 125, 200])
def test_lsh_projection(check, draw, row_bytes):
    inputs = [draw.input("float32", (5, 13)), draw.input("uint8", (4, row_bytes))]
    if draw.chance(0.5):
        inputs.append(draw.input("float32", (4,)))
    check.agrees(Node("LSH_PROJECTION", inputs, Tensor("int32"), {"type": 1 + row_bytes % 2}))


@pytest.mark.parametrize("sigma", [None, 0, 0.3])
@seeds(2)
def test_non_max_suppression(check, draw, sigma):
    boxes, scores = draw.input("float32", (80, 4)), supplied(draw.random.random(80), np.float32)
    limits = [indices([6, 90][draw.seed]), supplied(0.4, np.float32), supplied(0.2, np.float32)]
    inputs, further = [boxes, scores, *limits], [Tensor("int32")]
    if sigma is not None:
        inputs.append(supplied(sigma, np.float32))
        further.insert(0, Tensor("float32"))
    operator = f"NON_MAX_SUPPRESSION_V{len(inputs) - 1}"
    check.agrees(Node(operator, inputs, Tensor("int32"), {}, further))


TABLE = variable(np.zeros((2, 3), np.float32))
ZERO = constant(np.float32(0))


@pytest.mark.parametrize(
    ("operator", "inputs"),
    [
        ("EMBEDDING_LOOKUP", [supplied([0, 2]), TABLE]),
        ("SCATTER_ND", [supplied([[0], [2]]), TABLE, indices([2, 3])]),
        ("SPARSE_TO_DENSE", [supplied([2]), indices([2]), ZERO, ZERO]),
        ("UNSORTED_SEGMENT_SUM", [TABLE, supplied([0, 2]), indices(2)]),
    ],
)
def test_indices_outside_the_table(check, operator, inputs):
    node = Node(operator, inputs, Tensor("float32"))
    check.refuses(node, message="expected an index from 0 to 1, found 2")
