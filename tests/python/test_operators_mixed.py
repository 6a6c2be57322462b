"""Dynamic-range, int16, int4 and sparse weights, against LiteRT."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from model_builder import Encoding, Node, Tensor, build_model, constant, packed, variable
from oracle import litert_reference
from product_cases import (
    HYBRID_FORMS,
    INTEGER_FORMS,
    check_hybrid,
    check_layer,
    mixed_layer,
    real_weights,
)
from random_cases import seeds
from test_operators_weighted import draw_window, fully_connected

pytest_plugins = ["operator_fixtures"]

FORMS = [*HYBRID_FORMS, *INTEGER_FORMS[1:]]


@seeds(6)
@pytest.mark.parametrize("form", FORMS)
def test_convolution(check, draw, form):
    groups = 2 if draw.seed == 5 else 1
    depth = draw.channels()
    input_shape, size, options = draw_window(draw, depth * groups, [1, 1, 2, 3, 3])
    shapes = (input_shape, (groups * draw.channels(), *size, depth))
    per_channel = draw.seed != 1
    if not per_channel:
        # LiteRT's symmetric hybrid kernel ignores dilation.
        options |= {"dilationHFactor": 1, "dilationWFactor": 1}
    node = mixed_layer(draw, "CONV_2D", form, shapes, per_channel, **options)
    check_layer(check, node, node.inputs[0])


@seeds(5)
@pytest.mark.parametrize("form", ["float32 8", "int8 4", "int16 8"])
def test_depthwise_convolution(check, draw, form):
    channels, multiplier = draw.channels(), 3 if draw.seed == 4 else 1
    input_shape, size, options = draw_window(draw, channels, [1, 2, 3, 3, 5])
    shapes = (input_shape, (1, *size, channels * multiplier))
    options["depthMultiplier"] = multiplier
    node = mixed_layer(draw, "DEPTHWISE_CONV_2D", form, shapes, **options)
    node.inputs[1].is_constant = draw.seed != 2 or form == "int8 4"
    check_layer(check, node, node.inputs[0])


def product_shapes(draw, depth):
    return (draw.choice([1, draw.integer(2, 70)]), depth), (draw.channels(), depth)


@seeds(4)
@pytest.mark.parametrize("form", [*FORMS, "float32 2", "int8 2", "int16 16"])
def test_fully_connected(check, draw, form):
    shapes = product_shapes(draw, 4 * draw.integer(1, 150) if form[-1] in "24" else draw.channels())
    options = {"asymmetricQuantizeInputs": draw.seed >= 2}
    node = mixed_layer(draw, "FULLY_CONNECTED", form, shapes, draw.seed % 2 == 0, **options)
    check_layer(check, node, node.inputs[0])


@seeds(3)
def test_fully_connected_from_bytes_to_int16(check, draw):
    node = fully_connected(draw, "uint8")[-1]
    node.output = Tensor("int16", Encoding(node.output.encoding.scale / 200))
    check.agrees(node)


def test_hybrid_layer_gives_its_bias_for_zeros(check, draw):
    node = mixed_layer(draw, "FULLY_CONNECTED", "float32 8", ((3, 40), (20, 40)))
    node.inputs[0].values[:] = 0
    check.agrees(node)


def in_blocks(draw, shape, size):
    weights = packed(draw.random.integers(-8, 8, shape).astype("int8"))
    scales = draw.magnitude(0.01, 0.1, (*shape[:-1], shape[-1] // size))
    weights.block_scales = constant(scales.astype("float16"))
    return weights


@seeds(4)
def test_fully_connected_with_a_scale_for_each_block(check, draw):
    size = draw.choice([32, 64, 96])
    input_shape, (channels, depth) = product_shapes(draw, size * draw.integer(2, 5))
    filter_shape = (max(channels, 4), depth)  # LiteRT takes no fewer.
    source = draw.input("float32", input_shape)
    inputs = [source, in_blocks(draw, filter_shape, size)]
    inputs.append(constant(draw.values("float32", filter_shape[0])))
    node = Node("FULLY_CONNECTED", inputs, Tensor("float32"))
    # LiteRT has no reference kernel for blocks.
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    peer = Interpreter(model_content=build_model([node]), experimental_op_resolver_type=resolver)
    peer.allocate_tensors()
    peer.set_tensor(0, source.values)
    peer.invoke()
    check_hybrid(check, node, source, peer.get_tensor(peer.get_output_details()[0]["index"]))


@pytest.mark.parametrize("bits", [2, 4])
@pytest.mark.parametrize("scales", [0.25, [0.5, 0.1, 3]])
def test_dequantize_packed(check, draw, bits, scales):
    values = draw.random.integers(-bits, bits, (5, 3, 3)).astype("int8")
    weights = packed(values, Encoding(scales, -1, 1), bits)
    check.agrees(Node("DEQUANTIZE", [weights], Tensor("float32")))


def test_dequantize_blocks(check, draw):
    weights = in_blocks(draw, (3, 18), 6)
    check.agrees(Node("DEQUANTIZE", [weights], Tensor("float32")), expected=real_weights(weights))


def test_packed_weights_beyond_the_budget_for_folding(check, draw):
    """The last of these are dequantised during the run, from half a byte for each element."""
    values = draw.random.integers(-8, 8, 2**20).astype("int8")
    weights = packed(values, Encoding(0.25), 4)
    nodes = [Node("DEQUANTIZE", [weights], Tensor("float32")) for _ in range(24)]
    total = Node("ADD_N", [node.output for node in nodes], Tensor("float32"))
    check.agrees(*nodes, total, expected=np.float32(values) * 6)


def test_block_scales_must_be_as_many_as_the_blocks(check, draw):
    weights = in_blocks(draw, (3, 18), 6)
    weights.block_scales.stored = bytes(16)
    node = Node("DEQUANTIZE", [weights], Tensor("float32"))
    check.refuses(node, message="a float16 scale for each of 9 blocks")


def index_vector(draw, values):
    name = draw.choice(["Int32", "Uint16", *(["Uint8"] if max(values, default=0) < 256 else [])])
    vector = getattr(schema, f"{name}VectorT")(np.array(values, name.lower()))
    return getattr(schema.SparseIndexVector, f"{name}Vector"), vector


def sparse(draw, values, blocks, order, formats):
    """`blocks` has the size of a block on some axes, and `formats` is true for a sparse level."""
    pairs = [(size // blocks.get(n, 1), blocks.get(n, 1)) for n, size in enumerate(values.shape)]
    axes = [*range(0, 2 * values.ndim, 2), *(2 * axis + 1 for axis in blocks)]
    unused = tuple(range(len(axes), 2 * values.ndim))
    rest = [axis for axis in range(2 * values.ndim) if axis not in axes]
    tiled = values.reshape(*itertools.chain(*pairs)).transpose(*axes, *rest).squeeze(unused)
    parts, levels = [tiled.transpose(order)], []
    for is_sparse, size in zip(formats, parts[0].shape, strict=True):
        kept = [[n for n in range(size) if not is_sparse or part[n].any()] for part in parts]
        parts = [part[n] for part, numbers in zip(parts, kept, strict=True) for n in numbers]
        segments = index_vector(draw, np.cumsum([0, *map(len, kept)]))
        arrays = (*segments, *index_vector(draw, [*itertools.chain(*kept)])) if is_sparse else ()
        levels.append(schema.DimensionMetadataT(int(is_sparse), 0 if is_sparse else size, *arrays))
    tensor = constant(values)
    tensor.stored = np.array(parts, values.dtype).tobytes()
    tensor.overrides = {"sparsity": schema.SparsityParametersT(order, list(blocks), levels)}
    return tensor


def mostly_zeros(draw, dtype, shape):
    values = draw.values(dtype, shape) * (draw.random.random(shape) < 0.2)
    values.flat[0] = 1
    return (values + 0).astype(dtype)


@seeds(6)
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_densify(check, draw, dtype):
    rank = draw.integer(1, 4)
    blocks = {axis: draw.integer(2, 4) for axis in range(rank) if draw.chance(0.4)}
    values = mostly_zeros(draw, dtype, [draw.integer(1, 4) * blocks.get(n, 1) for n in range(rank)])
    order = [*draw.random.permutation(rank), *(rank + draw.random.permutation(len(blocks)))]
    formats = [level < rank and draw.chance(0.6) for level in range(len(order))]
    node = Node("DENSIFY", [sparse(draw, values, blocks, order, formats)], Tensor(dtype))
    # LiteRT misplaces values if the axes within a block are traversed out of order.
    if order[rank:] == sorted(order[rank:]):
        np.testing.assert_array_equal(litert_reference([node]), values)
    check.agrees(node, expected=values)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_sparse_filter(check, draw, dtype):
    values = mostly_zeros(draw, dtype, (9, 24))
    source = draw.input("float32", (5, 24))
    weights = sparse(draw, values, {1: 4}, [0, 1, 2], [False, True, False])
    nodes = []
    if dtype == "float16":
        nodes = [Node("DENSIFY", [weights], Tensor(dtype))]
        nodes.append(Node("DEQUANTIZE", [nodes[0].output], Tensor("float32")))
        weights = nodes[1].output
    nodes.append(Node("FULLY_CONNECTED", [source, weights, None], Tensor("float32")))
    check.agrees(*nodes, expected=source.values @ np.float32(values).T)


def level_vector(field, *values):
    def damage(sparsity):
        setattr(sparsity.dimMetadata[1], f"{field}Type", schema.SparseIndexVector.Int32Vector)
        setattr(sparsity.dimMetadata[1], field, schema.Int32VectorT(list(values)))

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda sparsity: sparsity.dimMetadata.pop(), "a level for each axis"),
        (lambda sparsity: sparsity.traversalOrder.__setitem__(0, 1), "each axis once"),
        (lambda sparsity: sparsity.blockMap.__setitem__(0, 2), "blocks that divide"),
        (lambda sparsity: setattr(sparsity.dimMetadata[2], "denseSize", 3), "blocks that divide"),
        (level_vector("arraySegments", 0, 1), "a segment of indices for each"),
        (level_vector("arraySegments", 0, 2, 1), "ascending segments"),
        (level_vector("arraySegments", 0, 1, 3), "ascending segments"),
        (level_vector("arraySegments", 0, 1, 1), "with 2 values, found 16 bytes"),
        (level_vector("arrayIndices", 0, 2), "indices within its shape"),
        (level_vector("arrayIndices", -1, 0), "indices within its shape"),
    ],
)
def test_damaged_sparse_tensor_is_refused(check, draw, damage, message):
    tensor = sparse(draw, np.eye(2, 4, dtype="float32"), {1: 2}, [0, 1, 2], [False, True, False])
    damage(tensor.overrides["sparsity"])
    check.refuses(Node("DENSIFY", [tensor], Tensor("float32")), message=message)


def test_huge_sparse_tensor_is_refused(check, draw):
    tensor = sparse(draw, np.ones(1, "float32"), {}, [0], [True])
    tensor.overrides["shape"] = [2**30]
    check.refuses(Node("DENSIFY", [tensor], Tensor("float32")), message="to expand to at most")


def test_packed_input_is_no_operand(check):
    source = variable(np.zeros((1, 2), "int8"), Encoding(1))
    source.overrides = {"type": schema.TensorType.INT4}
    check.refuses(Node("DEQUANTIZE", [source], Tensor("float32")), message="a dense constant")
