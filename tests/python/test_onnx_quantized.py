"""Models that ONNX Runtime's own tools have quantised: they agree with it, on integer kernels."""

import logging

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_support import (
    assert_close,
    check,
    model_of,
    node,
    reals,
    run_oracle,
    run_tarsia,
    steps_of,
)
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

pytest_plugins = ["cli_workspace"]
pytestmark = pytest.mark.usefixtures("binary")

IMAGE = {"x": reals(0, 2, 8, 10, 10)}
ROWS = {"x": reals(0, 2, 5, 48)}
WEIGHTS = {
    "full": reals(1, 16, 8, 3, 3) / 6,
    "same": reals(2, 8, 8, 1, 1) / 3,
    "depth": reals(3, 8, 1, 3, 3) / 3,
    "line": reals(4, 8, 5, 3) / 3,
    "bias": reals(5, 8),
    "matrix": reals(6, 48, 8) / 6 + 0.05,
    "rows": reals(7, 8, 800) / 20,
    "gates": reals(8, 2, 24, 48) / 7,
    "memory": reals(9, 2, 24, 6) / 3,
    "zero": np.float32(0),
    "six": np.float32(6),
}
LAYERS = {"conv_2d", "depthwise_conv_2d", "fully_connected", "batch_matmul"}

# Each is one layer and what follows it, so that roundings do not build up.
NETWORKS = {
    "strided": (
        IMAGE,
        [node("Conv", "x full", "c", strides=[2, 2], pads=[1, 1, 1, 1]), node("Relu", "c")],
    ),
    "depthwise": (IMAGE, [node("Conv", "x depth bias", "c", group=8), node("Clip", "c zero six")]),
    "one_axis": (ROWS, [node("Conv", "x line bias")]),
    "pooled": (
        IMAGE,
        [node("Conv", "x same", "c"), node("MaxPool", "c", kernel_shape=[2, 2], strides=[2, 2])],
    ),
    "averaged": (
        IMAGE,
        [node("Conv", "x same", "c"), node("AveragePool", "c", kernel_shape=[3, 3])],
    ),
    "global": (IMAGE, [node("GlobalAveragePool", "x", "g"), node("Conv", "g same bias")]),
    "residual": (IMAGE, [node("Conv", "x same bias", "c"), node("Add", "c x")]),
    "gated": (IMAGE, [node("Conv", "x same", "c"), node("Sigmoid", "c", "s"), node("Mul", "s x")]),
    "leaky": (IMAGE, [node("Conv", "x same", "c"), node("LeakyRelu", "c", alpha=0.2)]),
    "joined": (IMAGE, [node("Conv", "x same", "c"), node("Concat", "x c", axis=1)]),
    "matrix": (ROWS, [node("MatMul", "x matrix", "p"), node("Add", "p bias")]),
    "gemm": (IMAGE, [node("Flatten", "x", "f"), node("Gemm", "f rows bias", transB=1)]),
    "scores": (ROWS, [node("Transpose", "x", "t", perm=[0, 2, 1]), node("MatMul", "x t")]),
}

SCHEMES = {
    "s8s8": {"activation_type": QuantType.QInt8, "weight_type": QuantType.QInt8},
    "u8s8_channels": {
        "activation_type": QuantType.QUInt8,
        "weight_type": QuantType.QInt8,
        "per_channel": True,
    },
    "u8u8": {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.batches = iter([inputs])

    def get_next(self):
        return next(self.batches, None)


def quantized(folder, nodes, inputs, dynamic=False, **options):
    logging.getLogger().setLevel(logging.ERROR)
    used = {name: WEIGHTS[name] for item in nodes for name in item.input if name in WEIGHTS}
    model = model_of(nodes, inputs, constants=used)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    path = folder / "quantized.onnx"
    if dynamic:
        quantization.quantize_dynamic(model, path, **options)
    else:
        quantization.quantize_static(model, path, Calibration(inputs), **options)
    return onnx.load(path)


def output_step(model):
    (last,) = (item for item in model.graph.node if "y" in item.output)
    (scale,) = (item for item in model.graph.initializer if item.name == last.input[1])
    return float(onnx.numpy_helper.to_array(scale))


def real_steps(space, model, inputs):
    return [names for names, kind in steps_of(space, model, inputs) if kind == "float32"]


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("name", NETWORKS)
def test_static_forms(space, name, scheme, form):
    inputs, nodes = NETWORKS[name]
    model = quantized(space.folder, nodes, inputs, quant_format=form, **SCHEMES[scheme])
    (expected,) = run_oracle(model, inputs)
    for backend in "cpu", "reference":
        (found,) = run_tarsia(model, inputs.values(), backends=backend)
        steps = abs(found - expected) / output_step(model)
        # A step in the layer may be two after the next node.
        assert steps.max() < 2.01
        # The reference rounds twice, as LiteRT does, and so differs more often.
        assert backend != "cpu" or np.count_nonzero(steps > 0.5) <= np.ceil(0.05 * steps.size)
    assert [names[-1] for names in real_steps(space, model, inputs)] == ["dequantize"]


def test_softmax(space):
    for form in QuantFormat.QDQ, QuantFormat.QOperator:
        model = quantized(space.folder, [node("Softmax", "x")], ROWS, quant_format=form)
        (found,), (expected,) = run_tarsia(model, ROWS.values()), run_oracle(model, ROWS)
        assert abs(found - expected).max() < 1.01 * output_step(model)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weights", [QuantType.QInt8, QuantType.QUInt8])
@pytest.mark.parametrize("name", ["matrix", "gemm", "strided", "one_axis", "depthwise"])
def test_dynamic_form(space, isas, name, weights, per_channel):
    inputs, nodes = NETWORKS[name]
    model = quantized(
        space.folder, nodes, inputs, True, weight_type=weights, per_channel=per_channel
    )
    expected = run_oracle(model, inputs)
    for isa in isas:
        assert_close(run_tarsia(model, inputs.values(), isa=isa, threads=2), expected)
    assert_close(run_tarsia(model, inputs.values(), backends="reference"), expected)
    steps = space.json("plan", space.write("m.onnx", model.SerializeToString()))["steps"]
    layers = [step for step in steps if step["operator"] in LAYERS]
    assert "float" not in max(layers, key=lambda step: step["macs"])["kernel"]


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamic_lstm_keeps_its_activations_real(tmp_path, per_channel):
    nodes = [node("LSTM", "x gates memory", hidden_size=6, direction="bidirectional")]
    model = quantized(tmp_path, nodes, ROWS, True, per_channel=per_channel)
    assert "DynamicQuantizeLSTM" in [item.op_type for item in model.graph.node]
    (found,), (theirs,) = run_tarsia(model, ROWS.values()), run_oracle(model, ROWS)
    (exact,) = run_oracle(model_of(nodes, ROWS, constants=WEIGHTS), ROWS)
    assert np.std(found - exact) < np.std(theirs - exact)
    assert np.std(found - theirs) < np.std(theirs - exact)


@pytest.mark.parametrize("kind", ["MatMulInteger", "ConvInteger"])
def test_integer_sums_are_exact_beyond_24_bits(kind):
    random = np.random.default_rng(0)
    shapes = (
        [(3, 4000), (4000, 5)] if kind == "MatMulInteger" else [(1, 400, 12, 12), (16, 400, 3, 3)]
    )
    x, w = (random.integers(200, 256, shape).astype(np.uint8) for shape in shapes)
    check([node(kind, "x w a b")], {"x": x}, constants={"w": w, "a": np.uint8(3), "b": np.uint8(1)})


@pytest.mark.parametrize("channels", [(), (8,)])
@pytest.mark.parametrize("rest", ["", "zero", "- bias", "zero bias"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_products_that_the_optimizer_fuses(dtype, rest, channels):
    random = np.random.default_rng(0)
    # ONNX Runtime's products saturate on some processors if the weights use all 8 bits.
    constants = {
        "w": random.integers(0, 64, (48, 8)).astype(dtype),
        "scale": random.uniform(0.01, 0.02, channels).astype(np.float32),
        "zero": random.integers(20, 40, channels).astype(dtype),
        "bias": WEIGHTS["bias"],
        "x_scale": np.float32(0.03),
        "x_zero": np.uint8(120),
    }
    dynamic = node("DynamicQuantizeMatMul", f"x w scale {rest}", domain="com.microsoft")
    check([dynamic], ROWS, constants=constants)
    scaled = node(
        "MatMulIntegerToFloat", f"x w x_scale scale x_zero {rest}", domain="com.microsoft"
    )
    check([scaled], {"x": random.integers(0, 256, (2, 5, 48), np.uint8)}, constants=constants)


def test_a_quantised_choice_rescales_each_side():
    random = np.random.default_rng(0)
    inputs = {"c": random.random((4, 9)) < 0.5}
    inputs |= {name: random.integers(0, 256, (4, 9), np.uint8) for name in "ab"}
    constants = {"s": np.float32(0.031), "t": np.float32(0.07), "m": np.uint8(9), "n": np.uint8(99)}
    choice = node("QLinearWhere", "c a s m b t n t m", domain="com.microsoft")
    check([choice], inputs, constants=constants)


def test_weights_of_four_bits_in_blocks():
    values = np.random.default_rng(0).integers(-8, 8, (48, 3))
    nodes = [node("DequantizeLinear", "q s", "w", axis=0, block_size=32), node("MatMul", "x w")]
    model = model_of(nodes, ROWS, constants={"s": abs(reals(1, 2, 3))})
    model.graph.initializer.append(
        helper.make_tensor("q", TensorProto.INT4, values.shape, values.ravel())
    )
    assert_close(run_tarsia(model, ROWS.values()), run_oracle(model, ROWS))


def test_weights_that_are_quantised_in_the_graph_and_a_result_of_bytes(space):
    """As PyTorch writes a model that was trained for it."""
    nodes = [
        node("DequantizeLinear", "x s z", "r"),
        node("QuantizeLinear", "full scales zeros", "q", axis=0),
        node("DequantizeLinear", "q scales zeros", "w", axis=0),
        node("Conv", "r w b", "c"),
        node("Relu", "c", "p"),
        node("QuantizeLinear", "p t z"),
    ]
    constants = {
        "full": WEIGHTS["full"],
        "b": reals(1, 16),
        "zeros": np.zeros(16, np.int8),
        "z": np.uint8(100),
    }
    constants |= {
        "s": np.float32(0.02),
        "t": np.float32(0.05),
        "scales": np.linspace(0.004, 0.01, 16, dtype=np.float32),
    }
    inputs = {"x": np.random.default_rng(0).integers(0, 256, IMAGE["x"].shape).astype(np.uint8)}
    model = model_of(nodes, inputs, constants=constants)
    (found,), (expected,) = run_tarsia(model, inputs.values()), run_oracle(model, inputs)
    assert found.dtype == np.uint8
    assert abs(found.astype(int) - expected).max() <= 1
    assert real_steps(space, model, inputs) == []


@pytest.mark.parametrize(
    "encoding", [node("QuantizeLinear", "x s z", "q"), node("DynamicQuantizeLinear", "x", "q u v")]
)
def test_stored_integers_stand_for_themselves(encoding):
    nodes = [
        encoding,
        node("Cast", "q", "r", to=TensorProto.FLOAT),
        node("Neg", "r", "n"),
        node("QuantizeLinear", "n t z"),
    ]
    check(nodes, ROWS, constants={"s": np.float32(1 / 32), "t": np.float32(3), "z": np.uint8(100)})
