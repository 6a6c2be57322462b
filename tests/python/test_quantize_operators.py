"""Every operator that `tarsia quantize` knows, in every type, against the float model in LiteRT."""

import numpy as np
import pytest
from model_builder import indices, tensor_type
from quantize_support import CONVERSIONS, SAMPLES, Network, quantize

pytest_plugins = ["cli_workspace"]

IMAGE = (1, 6, 6, 4)
STRIDES = {"strideW": 1, "strideH": 1}
POOL = {**STRIDES, "filterWidth": 2, "filterHeight": 2}
SQUARE_PADS = [[0, 0], [1, 1], [1, 1], [0, 0]]

# What the operator takes after an image. A tuple is the shape of weights, and a list is indices.
ON_AN_IMAGE = {
    "CONV_2D": ([(5, 3, 3, 4), (5,)], STRIDES),
    "DEPTHWISE_CONV_2D": ([(1, 3, 3, 8), (8,)], {**STRIDES, "depthMultiplier": 2}),
    "FULLY_CONNECTED": ([(7, 144), (7,)], {}),
    "BATCH_MATMUL": ([(4, 3)], {}),
    **{name: ([(4,)], {}) for name in ["ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "PRELU"]},
    **{name: ([(4,)], {}) for name in ["MAXIMUM", "MINIMUM"]},
    **{name: ([[1, 2]], {}) for name in ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"]},
    **{name: ([], {}) for name in ["ABS", "ELU", "EXP", "GELU", "HARD_SWISH", "LOGISTIC", "TANH"]},
    **{name: ([], {}) for name in ["RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "SQUEEZE"]},
    **{name: ([], {}) for name in ["LOG_SOFTMAX", "L2_NORMALIZATION"]},
    **{name: ([], POOL) for name in ["AVERAGE_POOL_2D", "MAX_POOL_2D"]},
    **{name: ([[9, 9]], {}) for name in ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]},
    **{name: ([], {"blockSize": 2}) for name in ["DEPTH_TO_SPACE", "SPACE_TO_DEPTH"]},
    **{name: ([SQUARE_PADS], {}) for name in ["PAD", "MIRROR_PAD"]},
    "PADV2": ([SQUARE_PADS, (1,)], {}),
    "LEAKY_RELU": ([], {"alpha": 0.2}),
    "SOFTMAX": ([], {"beta": 1.0}),
    "BROADCAST_TO": ([[2, 6, 6, 4]], {}),
    "CONCATENATION": ([IMAGE], {"axis": 3}),
    "EXPAND_DIMS": ([[1]], {}),
    "GATHER": ([[2, 0]], {"axis": 1}),
    "GATHER_ND": ([[[0, 3], [0, 1]]], {}),
    "PACK": ([IMAGE], {"valuesCount": 2}),
    "RESHAPE": ([[12, 12]], {}),
    "REVERSE_V2": ([[1]], {}),
    "SLICE": ([[0, 1, 1, 0], [1, 3, 3, 4]], {}),
    "SPACE_TO_BATCH_ND": ([[2, 2], [[1, 1], [1, 1]]], {}),
    "STRIDED_SLICE": ([[0, 0, 0, 0], [1, 6, 6, 4], [1, 2, 2, 1]], {}),
    "TILE": ([[1, 2, 1, 1]], {}),
    "TRANSPOSE": ([[0, 3, 1, 2]], {}),
}


def on_two_inputs(name, **options):
    return lambda net: net.add(name, net.input(*IMAGE), net.input(*IMAGE, high=3), **options)


def on_positives(name):
    return lambda net: net.add(name, net.input(*IMAGE, low=0.5, high=4))


def selecting(name):
    def build(net):
        condition = net.input_of(net.random.random((SAMPLES, *IMAGE)) < 0.5)
        net.add(name, condition, net.input(*IMAGE), net.input(*IMAGE, high=3))

    return build


def ranking(name):
    def build(net):
        samples = net.random.permuted(
            np.tile(np.arange(9, dtype="float32"), (SAMPLES, 5, 1)), axis=2
        )
        options = {"outputType": tensor_type("int32")}
        net.add(name, net.input_of(samples), indices([1]), dtype="int32", **options)

    return build


OTHERS = {
    **{f"{name}, two inputs": on_two_inputs(name) for name in ["ADD", "SUB", "MUL", "MAXIMUM"]},
    "CONCATENATION, two inputs": on_two_inputs("CONCATENATION", axis=3),
    "BATCH_MATMUL, two inputs": on_two_inputs("BATCH_MATMUL", adjY=True),
    **{name: on_positives(name) for name in ["LOG", "RSQRT"]},
    **{name: selecting(name) for name in ["SELECT", "SELECT_V2"]},
    **{name: ranking(name) for name in ["ARG_MAX", "ARG_MIN"]},
    "CONV_2D, grouped": lambda net: net.add(
        "CONV_2D", net.input(*IMAGE), net.weights(6, 3, 3, 2), net.weights(6), **STRIDES
    ),
    "FULLY_CONNECTED, no bias": lambda net: net.add(
        "FULLY_CONNECTED", net.input(3, 16), net.weights(5, 16), None
    ),
    "TRANSPOSE_CONV": lambda net: net.add(
        "TRANSPOSE_CONV",
        *(indices([1, 12, 12, 5]), net.weights(5, 3, 3, 4), net.input(*IMAGE), net.weights(5)),
        strideW=2,
        strideH=2,
    ),
    "BATCH_TO_SPACE_ND": lambda net: net.add(
        "BATCH_TO_SPACE_ND", net.input(4, 3, 3, 2), indices([2, 2]), indices([[0, 0], [0, 0]])
    ),
    "SPLIT": lambda net: net.add("SPLIT", indices(3), net.input(*IMAGE), outputs=2, numSplits=2),
    "SPLIT_V": lambda net: net.add(
        "SPLIT_V", net.input(*IMAGE), indices([1, 3]), indices(3), outputs=2, numSplits=2
    ),
    "UNPACK": lambda net: net.add("UNPACK", net.input(2, 9), outputs=2, num=2),
}

STAY_FLOAT = {
    "int8": set(),
    "uint8": {"ABS", "BATCH_MATMUL", "ELU", "EXP", "LOG", "RSQRT", "SQUARED_DIFFERENCE"},
    "int16": {
        *("ARG_MAX", "ARG_MIN", "DEPTH_TO_SPACE", "ELU", "GELU", "HARD_SWISH", "L2_NORMALIZATION"),
        *("LOG_SOFTMAX", "PRELU", "RELU_0_TO_1", "RELU_N1_TO_1", "SPACE_TO_DEPTH"),
        *("SQUARED_DIFFERENCE", "TILE"),
    },
}
# A step of 8 bits is 0.7% of a uniform input's rms, and weights are 8 bits in every type.
TOLERANCES = {"int8": 0.025, "uint8": 0.025, "int16": 0.01}


def network_of(case):
    net = Network()
    if case in OTHERS:
        OTHERS[case](net)
        return net
    operands, options = ON_AN_IMAGE[case]
    rest = [net.weights(*item) if isinstance(item, tuple) else indices(item) for item in operands]
    net.add(case, net.input(*IMAGE, low=-2, high=2), *rest, **options)
    return net


@pytest.mark.parametrize("kind", TOLERANCES)
@pytest.mark.parametrize("case", [*ON_AN_IMAGE, *OTHERS])
def test_an_operator_is_quantised_or_left_between_conversions(space, case, kind):
    net = network_of(case)
    (node,) = net.nodes
    if node.operator not in STAY_FLOAT[kind]:
        outcome = quantize(space, net, "--type", kind, "--io-type", kind)
        assert (outcome.float_nodes, outcome.report["quantized_nodes"]) == ({}, 1)
        assert [name for name in outcome.operators if name not in CONVERSIONS] == [node.operator]
    else:
        # Something has to be quantised.
        node.inputs[0] = net.add("ADD", node.inputs[0], node.inputs[0])
        net.nodes.reverse()
        outcome = quantize(space, net, "--type", kind)
        assert list(outcome.float_nodes.values()) == ["it has no kernel of this type"]
    outcome.assert_within(TOLERANCES[kind])


@pytest.mark.parametrize(("kind", "tolerance"), [("weights-int8", 0.01), ("weights-int16", 1e-4)])
@pytest.mark.parametrize(
    "case", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "BATCH_MATMUL"]
)
def test_only_the_weights_are_quantised(space, case, kind, tolerance):
    outcome = quantize(space, network_of(case), "--type", kind)
    assert outcome.operators == ["DEQUANTIZE", case]
    outcome.assert_within(tolerance)
