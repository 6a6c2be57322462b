"""The loader of .tflite and .circle files. Options of operators are covered by their own tests."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from cli_support import echo_model, editable, pack, signature, tensor
from model_builder import Encoding, Node, Tensor, build_model, constant, state, variable

pytest_plugins = ["cli_workspace"]

INPUT = np.float32([[1, 2, 3]])
WEIGHTS = np.arange(6, dtype=np.float32).reshape(2, 3)
TYPE = schema.TensorType


@pytest.fixture
def model():
    """A fully connected layer. Tensor 1, the weights, is in buffer 1."""
    inputs = [variable(INPUT), constant(WEIGHTS), None]
    return editable([Node("FULLY_CONNECTED", inputs, Tensor(np.float32))])


def assert_computes(space, content):
    (output,) = space.outputs(space.model(content), "-i", space.write("x.npy", INPUT))
    np.testing.assert_array_equal(output, INPUT @ WEIGHTS.T)


def change(model, part, **fields):
    graph = model.subgraphs[0]
    target = {
        "model": model,
        "graph": graph,
        "weights": graph.tensors[1],
        "node": graph.operators[0],
        "options": graph.operators[0].builtinOptions,
    }[part]
    for name, value in fields.items():
        assert hasattr(target, name)
        setattr(target, name, value)
    return model


@pytest.mark.parametrize(
    ("content", "found"),
    [
        (b"", "an empty file"),
        (b"\x1c\0\0", "a truncated file"),
        (b"\n\n<!DOCTYPE html><html>", "an HTML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "a JPEG image"),
        (b"\x89PNG\r\n\x1a\n", "a PNG image"),
        (b"background\ntench\n", "text"),
        (b"\x1c\0\0\0TFL2", "the identifier 54 46 4c 32"),
    ],
)
def test_foreign_files(space, content, found):
    expected = f"model.tflite: expected a .tflite, .circle or .onnx model, found {found}"
    for command in "run", "inspect", "bench", "plan":
        space.refuses([command, space.model(content)], expected)


def test_a_truncated_file(space, model):
    space.refuses(["run", space.model(pack(model)[:100])], "truncated", "at least", "found 100")


def test_a_circle_file_is_recognised_by_content(space, model):
    assert_computes(space, pack(change(model, "model", version=0), b"CIR0"))
    assert space.json("inspect", "model.tflite")["format"] == "circle"


@pytest.mark.parametrize("misalignment", [0, 1])
def test_data_outside_the_flatbuffer(space, model, misalignment):
    offset = 1024 + misalignment
    model.buffers[1] = schema.BufferT(offset=offset, size=WEIGHTS.nbytes)
    content = pack(model).ljust(offset, b"\0") + WEIGHTS.tobytes()
    assert_computes(space, content)
    space.refuses(["run", space.model(content[:-1])], f"at least {len(content)} bytes")
    model.buffers[1].size = 2**64 - 1
    space.refuses(["run", space.model(pack(model).ljust(2048))], "truncated or damaged")


@pytest.mark.parametrize(("narrow", "wide"), [(9, 0), (0, 9), (9, 9)])
def test_either_field_may_hold_the_operator_code(space, model, narrow, wide):
    model.operatorCodes = [schema.OperatorCodeT(deprecatedBuiltinCode=narrow, builtinCode=wide)]
    assert_computes(space, model)


def operator_names(space, codes, identifier=b"TFL3"):
    """The names that `inspect` gives to nodes of these codes, which all take a string."""
    model = echo_model(schema.TensorT(type=TYPE.STRING))
    model.operatorCodes = [schema.OperatorCodeT(old, None, 1, new) for old, new in codes]
    for number in range(len(codes)):
        model.subgraphs[0].tensors.append(schema.TensorT())
        model.subgraphs[0].operators.append(schema.OperatorT(number, [0], [number + 1]))
    report = space.json("inspect", space.model(pack(model, identifier)))
    return {row["name"].upper() for row in report["unsupported"]}


# The builtins that are loaded as an operator of another name.
RENAMED = {
    "BATCH_TO_SPACE_ND": "BATCH_TO_SPACE",
    "BIDIRECTIONAL_SEQUENCE_LSTM": "BIDIRECTIONAL_LSTM",
    "BIDIRECTIONAL_SEQUENCE_RNN": "BIDIRECTIONAL_RNN",
    "NON_MAX_SUPPRESSION_V4": "NON_MAX_SUPPRESSION",
    "NON_MAX_SUPPRESSION_V5": "SOFT_NON_MAX_SUPPRESSION",
    "PADV2": "PAD",
    "REVERSE_V2": "REVERSE",
    "SPACE_TO_BATCH_ND": "SPACE_TO_BATCH",
    "STABLEHLO_COMPOSITE": "CALL",
    "TOPK_V2": "TOP_K",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "SEQUENCE_LSTM",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SEQUENCE_RNN",
}


def test_every_builtin_has_the_schemas_name(space):
    codes = {name: code for name, code in vars(schema.BuiltinOperator).items() if name[0] != "_"}
    found = operator_names(space, [(min(code, 127), code) for code in codes.values()])
    assert found == {RENAMED.get(name, name) for name in codes}


def test_circle_codes_and_unknown_codes(space):
    codes = [(-2, 0), (-4, -4), (0, -6), (127, 5000), (-100, -100)]
    assert operator_names(space, codes, b"CIR0") == {
        "INSTANCE_NORM",
        "BCQ_GATHER",
        "RMS_NORM",
        "BUILTIN_5000",
        "BUILTIN_-100",
    }


BLOCKWISE = schema.QuantizationParametersT(
    detailsType=schema.QuantizationDetails.BlockwiseQuantization,
    details=schema.BlockwiseQuantizationT(),
)


@pytest.mark.parametrize(
    ("identifier", "part", "fields", "phrase"),
    [
        (b"TFL3", "weights", {"type": TYPE.FLOAT8_E5M2}, "low-precision"),
        (b"TFL3", "weights", {"shape": [1] * 7 + [2, 3]}, "rank of at most 8"),
        (b"TFL3", "weights", {"quantization": BLOCKWISE}, "blockwise"),
        (b"TFL3", "weights", {"buffer": 0, "externalBuffer": 1}, "another file"),
        (b"TFL3", "options", {"weightsFormat": 1}, "shuffled"),
        (b"TFL3", "options", {"fusedActivationFunction": 4}, "tanh"),
        (b"CIR0", "options", {"weightsFormat": 127}, "shuffled"),
        (b"CIR0", "weights", {"type": -1}, "low-precision"),
        # Circle keeps its compression and its data format where LiteRT has these two fields.
        (b"CIR0", "weights", {"externalBuffer": 1}, "compressed"),
        (b"CIR0", "graph", {"debugMetadataIndex": 1}, "channels-first"),
    ],
)
def test_features_that_cannot_be_run(space, model, identifier, part, fields, phrase):
    path = space.model(pack(change(model, part, **fields), identifier))
    (row,) = space.json("inspect", path)["unsupported"]
    assert row["name"] == "fully_connected"
    assert phrase in row["reason"]
    space.refuses(["run", path, "-i", space.write("x.npy", INPUT)], "unsupported", phrase)


def test_a_debug_index_is_not_a_data_format(space, model):
    assert_computes(space, change(model, "graph", debugMetadataIndex=1))


def encoded(scales, zero_points, axis=0):
    parameters = schema.QuantizationParametersT(
        scale=scales, zeroPoint=zero_points, quantizedDimension=axis
    )
    return {"type": TYPE.INT32, "quantization": parameters}


@pytest.mark.parametrize(
    ("part", "fields", "phrase"),
    [
        ("model", {"version": 2}, "expected schema version 3, found 2"),
        ("model", {"subgraphs": []}, "expected a subgraph, found none"),
        ("model", {"metadata": [schema.MetadataT("m", 7)]}, "buffer below 2, found 7"),
        ("model", {"signatureDefs": [signature("s", 1, {}, {})]}, "subgraph below 1, found 1"),
        ("model", {"signatureDefs": [signature("s", 0, {"x": 3}, {})]}, "below 3, found 3"),
        ("graph", {"outputs": [77]}, "77"),
        ("node", {"opcodeIndex": 1}, "node 0: expected an operator code below 1, found 1"),
        ("node", {"inputs": [0, 77]}, "77"),
        ("options", {"fusedActivationFunction": -1}, "a known activation, found code -1"),
        ("weights", {"buffer": 2}, "tensor 1: expected a buffer below 2, found 2"),
        ("weights", {"shape": [2, 4]}, "expected 32 bytes of data for float32 2x4, found 24"),
        ("weights", {"shape": [2, -3]}, "negative"),
        ("weights", encoded([1, 1], [0, 0, 0]), "each of 2 scales, found 3"),
        ("weights", encoded([1], [2**31]), "found 2147483648"),
        ("weights", encoded([1, 1], [0, 0], axis=1), "axis 1 of 2x3, found 2"),
    ],
)
def test_contradictions(space, model, part, fields, phrase):
    space.refuses(["inspect", space.model(change(model, part, **fields))], phrase)


def test_a_cell_has_only_the_schemas_activations(space):
    square = constant(np.ones((2, 2), np.float32))
    inputs = [variable(np.ones((1, 2), np.float32)), square, square, constant(np.float32([1, 1]))]
    options = {"fusedActivationFunction": 6}
    cell = Node("RNN", [*inputs, state(np.float32, (1, 2))], Tensor(np.float32), options)
    space.refuses(["inspect", space.model(build_model([cell]))], "a known activation, found code 6")


def test_a_vector_may_claim_any_axis_and_share_one_zero_point(space):
    values = constant(np.int8([10, 20, 30]), Encoding([1, 2, 4], 5, axis=3))
    model = editable([Node("DEQUANTIZE", [values], Tensor(np.float32))])
    model.subgraphs[0].tensors[0].quantization.zeroPoint = [5]
    assert space.outputs(space.model(model))[0].tolist() == [5, 30, 100]


def test_the_old_spelling_of_a_scalars_shape(space):
    node = Node("RESHAPE", [variable(np.float32([7]))], Tensor(np.float32), {"newShape": [0]})
    assert space.json("inspect", space.model(editable([node])))["outputs"][0]["shape"] == []


def test_a_variable_is_state(space, model):
    change(model, "graph", inputs=[])
    model.subgraphs[0].tensors[0].isVariable = True
    assert space.json("plan", space.model(model))["state_bytes"] >= INPUT.nbytes


class Shared:
    """Is packed once, however many vectors list it."""

    def __init__(self, table):
        self.table = table
        self.offset = None

    def Pack(self, builder):  # noqa: N802
        self.offset = self.offset or self.table.Pack(builder)
        return self.offset


def test_shared_tables_cannot_unfold_without_bound(space):
    model = echo_model(tensor(np.float32, [1]))
    model.subgraphs[0].tensors = [Shared(schema.TensorT())] * 5000
    model.subgraphs = [Shared(model.subgraphs[0])] * 5000
    space.refuses(["inspect", space.model(model)], "shared objects that unfold")


def test_every_real_model_opens_as_the_schema_reads_it(space, corpus):
    paths = [path for path in corpus.rglob("*") if path.suffix in (".tflite", ".circle")]
    assert paths
    for path in paths:
        model = schema.Model.GetRootAs(path.read_bytes())
        graphs = [model.Subgraphs(index) for index in range(model.SubgraphsLength())]
        report = space.json("inspect", path)
        assert report["format"] == path.suffix[1:]
        assert report["subgraphs"] == len(graphs)
        assert len(report["signatures"]) == model.SignatureDefsLength()
        nodes = sum(row["count"] for row in report["operators"] + report["unsupported"])
        assert nodes == sum(graph.OperatorsLength() for graph in graphs)
        for index, port in enumerate(report["inputs"]):
            entry = graphs[0].Tensors(graphs[0].Inputs(index))
            assert port["name"] == (entry.Name() or b"").decode()
            assert port["shape"] == [entry.Shape(axis) for axis in range(entry.ShapeLength())]


@pytest.mark.parametrize("fields", [{"type": TYPE.STRING}, {"shape": [1] * 9}])
def test_an_opaque_tensor_is_refused_even_where_no_node_touches_it(space, fields):
    path = space.model(echo_model(schema.TensorT(name="odd", **fields)))
    space.refuses(["run", path, "-i", space.write("x.bin", b"")], "'odd'", "expected", "found")
