"""What `tarsia quantize` makes of whole graphs, odd ranges and real models."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from cli_support import editable
from model_builder import Encoding, build_model, constant, indices
from PIL import Image
from quantize_support import (
    RESOLVERS,
    SAMPLES,
    Network,
    Outcome,
    data_options,
    litert_runs,
    quantize,
    relative_error,
)

pytest_plugins = ["cli_workspace"]

STRIDES = {"strideW": 1, "strideH": 1}


@pytest.fixture
def net():
    return Network()


def operands(outcome, operator):
    """The tensors that the first such node reads, and its output."""
    graph = outcome.model.subgraphs[0]
    node = graph.operators[outcome.operators.index(operator)]
    return [graph.tensors[number] for number in (*node.inputs, node.outputs[0])]


def values_of(outcome, tensor, dtype):
    return outcome.model.buffers[tensor.buffer].data.view(dtype).reshape(tensor.shape)


def test_a_convolution_follows_the_specification(space, net):
    source = net.input(1, 5, 5, 3, low=-1, high=3)
    weights, bias = net.weights(4, 3, 3, 3), net.weights(4)
    weights.values *= np.float32([1, 0.1, 0.01, 5]).reshape(4, 1, 1, 1)
    net.add("SOFTMAX", net.add("CONV_2D", source, weights, bias, **STRIDES), beta=1.0)
    outcome = quantize(space, net)
    image, stored_weights, stored_bias, _ = operands(outcome, "CONV_2D")

    (samples,) = net.data
    step = np.ptp(samples) / 255
    assert image.quantization.scale == pytest.approx([step])
    assert image.quantization.zeroPoint == [-128 - round(samples.min() / step)]
    scales = np.abs(weights.values).max(axis=(1, 2, 3)) / 127
    assert stored_weights.quantization.scale == pytest.approx(scales)
    assert not stored_weights.quantization.zeroPoint.any()
    expected = np.round(weights.values / scales.reshape(4, 1, 1, 1))
    np.testing.assert_array_equal(values_of(outcome, stored_weights, "int8"), expected)
    assert stored_bias.quantization.scale == pytest.approx(step * scales)
    found = values_of(outcome, stored_bias, "int32")
    np.testing.assert_allclose(found, bias.values / (step * scales), atol=0.6)
    probabilities = operands(outcome, "SOFTMAX")[-1].quantization
    assert (probabilities.scale, probabilities.zeroPoint) == ([1 / 256], [-128])
    versions = [(code.builtinCode, code.version) for code in outcome.model.operatorCodes]
    codes = schema.BuiltinOperator
    wanted = [(codes.QUANTIZE, 1), (codes.CONV_2D, 3), (codes.SOFTMAX, 2), (codes.DEQUANTIZE, 2)]
    assert sorted(versions) == sorted(wanted)


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("dead", [slice(2), slice(None)])
def test_vanishing_weights_do_not_overflow_the_bias(space, net, kind, dead):
    weights = net.weights(4, 8)
    weights.values[dead] *= 1e-12
    weights.values[0] = 0
    net.add("FULLY_CONNECTED", net.input(1, 8), weights, net.weights(4))
    outcome = quantize(space, net, "--type", kind)
    assert outcome.float_nodes == {}
    outcome.assert_within(0.02)


def test_an_output_far_finer_than_its_inputs_suits_the_kernels(space, net):
    source = net.input(1, 64)
    nearly = net.add("MUL", source, constant(np.float32([1 + 2e-7])))
    net.dense(net.add("SUB", source, nearly), 64, 8)
    outcome = quantize(space, net)
    assert outcome.float_nodes == {}
    outcome.assert_within(0.02)


def test_a_concatenation_has_one_scale(space, net):
    source = net.input(1, 16)
    shared = net.dense(source, 16, 8)
    parts = [net.dense(source, 16, 8), shared, net.add("LOGISTIC", shared), net.weights(1, 8)]
    net.add("CONCATENATION", *parts, axis=1)
    outcome = quantize(space, net)
    tensors = operands(outcome, "CONCATENATION")
    assert len({(*item.quantization.scale, *item.quantization.zeroPoint) for item in tensors}) == 1
    # The input, what has another reader, and what has a prescribed scale.
    assert outcome.operators.count("QUANTIZE") == 3
    outcome.assert_within(0.03)


def test_an_operator_without_a_kernel_lies_between_conversions(space, net):
    hidden = net.dense(net.input(1, 16), 16, 16)
    sine = net.add("RESHAPE", net.add("SIN", hidden), indices([1, 16]))
    net.add("ADD", net.add("COS", sine), hidden)
    outcome = quantize(space, net)
    assert outcome.operators == [
        *("QUANTIZE", "FULLY_CONNECTED", "DEQUANTIZE", "SIN", "RESHAPE", "COS"),
        *("QUANTIZE", "ADD", "DEQUANTIZE"),
    ]
    assert list(outcome.float_nodes) == ["sin", "reshape", "cos"]
    assert "between floats" in outcome.float_nodes["reshape"]
    outcome.assert_within(0.02)


@pytest.mark.parametrize("masked", [-1e4, -1e9, -np.inf])
def test_masked_logits_are_not_rounded(space, net, masked):
    mask = constant(np.triu(np.full((8, 8), masked, "float32"), 1))
    logits = net.add("ADD", net.dense(net.input(8, 8), 8, 8), mask)
    net.add("SOFTMAX", net.add("RESHAPE", logits, indices([1, 8, 8])), beta=1.0)
    outcome = quantize(space, net)
    assert list(outcome.float_nodes) == ["add", "reshape", "softmax"]
    outcome.assert_within(0.03)


def test_what_nears_a_pole_is_not_rounded(space, net):
    sizes = np.geomspace(1e-3, 1, SAMPLES, dtype="float32").reshape(-1, 1, 1)
    source = net.input_of(net.random.normal(size=(SAMPLES, 1, 32)).astype("float32") * sizes)
    power = net.add("MEAN", net.add("MUL", source, source), indices([1]), keepDims=True)
    net.dense(net.add("LOG", net.add("ADD", power, constant(np.float32([1e-9])))), 1, 4)
    outcome = quantize(space, net)
    assert list(outcome.float_nodes) == ["mul", "mean", "add", "log"]
    outcome.assert_within(0.02)


def test_ranges_that_are_empty_or_not_finite_stay_float(space, net):
    zeros = net.dense(net.input(1, 4, low=0, high=0), 4, 4)
    huge = net.add("EXP", net.input(1, 4, low=-10, high=200))
    net.dense(net.add("ADD", net.add("TANH", huge), zeros), 4, 4)
    outcome = quantize(space, net)
    assert "always zero" in outcome.float_nodes["fully_connected"]
    assert "not finite" in outcome.float_nodes["exp"]
    outcome.assert_within(0.02)
    words = ["quantize", "model.tflite", *data_options(space, net.data), "-o", "refused.tflite"]
    space.refuses([*words, "--input-type", "int8"], "input 'tensor_0'", "found 0 to 0")
    assert not (space.folder / "refused.tflite").exists()


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16", "weights-int8", "weights-int16"])
@pytest.mark.parametrize(("inputs", "weights"), [(1e-12, 1e22), (1e-12, 1e30), (1e19, 1e30)])
def test_weights_beyond_any_scale_stay_float(space, net, kind, inputs, weights):
    source = net.input(1, 4, low=-inputs, high=inputs)
    matrix = net.weights(4, 4)
    matrix.values[:, 0] *= weights
    if inputs > 1:
        # The sums stay finite, though the product of the ranges is not.
        net.samples[source][..., 0] = 0
    huge = net.add("FULLY_CONNECTED", source, matrix, net.weights(4))
    net.add("ADD", huge, net.dense(net.input(1, 4), 4, 4))
    quantize(space, net, "--type", kind).assert_within(0.03)


@pytest.mark.parametrize("kind", ["int8", "weights-int8"])
def test_shared_weights_are_stored_once(space, net, kind):
    weights, hidden = net.weights(64, 64), net.input(1, 64)
    weights.values /= 4
    for _ in range(4):
        hidden = net.add("FULLY_CONNECTED", hidden, weights, net.weights(64))
    outcome = quantize(space, net, "--type", kind)
    sizes = [len(buffer.data) for buffer in outcome.model.buffers if buffer.data is not None]
    assert [size for size in sizes if size >= 64 * 64] == [64 * 64]
    outcome.assert_within(0.04)


def test_a_constant_that_a_float_node_reads_too_stays(space, net):
    weights = net.weights(8, 8)
    product = net.add("FULLY_CONNECTED", net.input(8, 8), weights, None)
    net.add("ATAN2", weights, net.add("EXP", net.add("TANH", product)))
    quantize(space, net).assert_within(0.02)


def test_float16_weights_are_replaced(space, net):
    def widened(*shape):
        return net.add("DEQUANTIZE", constant(net.weights(*shape).values.astype("float16")))

    net.add("FULLY_CONNECTED", net.input(1, 32), widened(16, 32), widened(16))
    outcome = quantize(space, net, "--io-type", "int8")
    assert outcome.operators == ["FULLY_CONNECTED"]
    assert len(outcome.model.subgraphs[0].tensors) == 4
    outcome.assert_within(0.02)


def test_a_dynamic_range_layer_becomes_an_integer_one(space, net):
    weights = constant(net.random.integers(-127, 128, (16, 32), "int8"), Encoding(0.01))
    net.add("FULLY_CONNECTED", net.input(1, 32), weights, net.weights(16))
    outcome = quantize(space, net, "--io-type", "int8")
    assert outcome.operators == ["FULLY_CONNECTED"]
    outcome.assert_within(0.02)


def test_weights_that_are_computed_stay_float(space, net):
    net.add("TANH", net.add("FULLY_CONNECTED", net.input(1, 8), net.input(4, 8), None))
    outcome = quantize(space, net)
    assert outcome.float_nodes == {"fully_connected": "its weights are not constant"}
    outcome.assert_within(0.02)


@pytest.mark.parametrize("ports", ["float32", "int8", "uint8"])
def test_an_output_may_be_read_again_or_be_an_input(space, net, ports):
    source = net.input(1, 16)
    hidden = net.dense(source, 16, 16)
    outputs = [hidden, net.add("SIN", hidden), source, net.dense(hidden, 16, 4)]
    outcome = quantize(space, net, "--io-type", ports, model=build_model(net.nodes, outputs))
    assert [output["type"] for output in outcome.report["outputs"]] == [ports] * 4
    outcome.assert_within(0.03)


def test_dynamic_axes_take_the_samples_sizes_and_stay_dynamic(space, net):
    source = net.input(1, 7, 9, 3)
    net.add("CONV_2D", source, net.weights(4, 3, 3, 3), net.weights(4), **STRIDES)
    model = editable(net.nodes)
    vars(model.subgraphs[0].tensors[0]).update(shape=[1, 1, 1, 3], shapeSignature=[1, -1, -1, 3])
    outcome = quantize(space, net, model=model)
    assert list(operands(outcome, "CONV_2D")[0].shapeSignature) == [1, -1, -1, 3]
    outcome.data = [net.random.uniform(-1, 1, (2, 1, 5, 4, 3)).astype("float32")]
    outcome.assert_within(0.03)


def mixed_network():
    """It has a node to fold, one that stays float, and scales to reconcile."""
    net = Network()
    weights = net.add("DEQUANTIZE", constant(net.weights(2, 2, 2, 2).values.astype("float16")))
    image = net.add("CONV_2D", net.input(1, 3, 3, 2), weights, net.weights(2), **STRIDES)
    joined = net.add("CONCATENATION", net.add("SIN", image), net.add("TANH", image), axis=3)
    net.dense(net.add("ADD", joined, net.weights(4)), 36, 3)
    return net


def test_the_model_of_the_c_tests(space):
    outcome = quantize(space, mixed_network())
    assert outcome.original == (Path(__file__).parent / "data/mixed_network.tflite").read_bytes()
    outcome.assert_within(0.03)


REAL_MODELS = [
    ("dtln/model_1.tflite", "int16", 0.05),
    ("lyra/soundstream_encoder.tflite", "int8", 0.2),
    ("mediapipe/face_detection_full_range_sparse.tflite", "int16", 0.2),
    ("mediapipe/face_landmark.tflite", "int8", 0.05),
    ("mlperf-tiny/ad01_fp32.tflite", "uint8", 0.1),
    ("ocr-tflite/ocr_dr.tflite", "int8", 0.05),
    ("tflite-micro/trained_lstm.tflite", "int8", 0.05),
    ("tflite-micro/trained_lstm.tflite", "weights-int8", 0.05),
    ("tflite-support/dilated_conv.tflite", "int8", 0.05),
]


@pytest.mark.parametrize(("name", "kind", "tolerance"), REAL_MODELS)
def test_a_real_model_runs_in_litert(space, corpus, net, name, kind, tolerance):
    path = corpus / "models" / name
    shapes = [item["shape"] for item in space.json("inspect", path)["inputs"]]
    data = [net.random.uniform(0, 1, (3, *shape)).astype("float32") for shape in shapes]
    words = ["quantize", path, *data_options(space, data), "--type", kind, "-o", "small.tflite"]
    report = space.json(*words)
    outcome = Outcome(path.read_bytes(), (space.folder / "small.tflite").read_bytes(), data, report)
    outcome.assert_within(tolerance, RESOLVERS[:2])


def test_a_custom_operator_keeps_the_constant_weights_that_xnnpack_needs(space, corpus):
    path = corpus / "models/mediapipe/selfie_segmentation.tflite"
    space.call("quantize", path, "--type", "weights-int16", "-o", "small.tflite")
    portrait = Image.open(corpus / "inputs/coral/grace_hopper.bmp").resize((256, 256))
    data = [np.float32([[portrait]]) / 255]
    (found,) = litert_runs((space.folder / "small.tflite").read_bytes(), data)
    assert relative_error(found, litert_runs(path.read_bytes(), data)[0]) < 0.02


def test_a_circle_model_becomes_either_format(space, corpus, net):
    path = corpus / "models/samsung-one/test_onnx.circle"
    (source,) = space.json("inspect", path)["inputs"]
    samples = net.random.uniform(0, 1, (SAMPLES, *source["shape"])).astype("float32")
    space.write("one.npy", samples[0])
    (expected,) = space.outputs(path, "-i", "one.npy")
    for name, identifier in [("a.tflite", b"TFL3"), ("a.circle", b"CIR0"), ("a", b"CIR0")]:
        space.call("quantize", path, *data_options(space, [samples]), "-o", name)
        assert (space.folder / name).read_bytes()[4:8] == identifier
        assert relative_error(space.outputs(name, "-i", "one.npy")[0], expected) < 0.05
