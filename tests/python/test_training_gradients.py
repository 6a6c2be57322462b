"""Every gradient rule agrees with finite differences of LiteRT's forward pass, or of NumPy's.

Each operand that is not a constant is made by a layer from an input of one number. That layer's
weights are then the operand's values, and their gradient is the operand's.
"""

import math
import os
import re
from dataclasses import replace
from pathlib import Path
from pprint import pformat

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from gradient_cases import CASES, Case
from model_builder import Node, Tensor, build_model, constant, indices, variable
from onnx_support import model_of
from onnx_support import node as onnx_node
from random_cases import Draw
from test_operators_normalizing import CIRCLE_OPERATORS, CircleOptions
from training_cases import F32, Network, backends, make_trainer

SEEDS = int(os.environ.get("TARSIA_TEST_SEEDS", "8"))
STEP = 2.0**-9
# Each sample's operands are the case's times this.
SAMPLES = F32([[1], [0.75], [1.125]])


def float_operands(node):
    return [tensor for tensor in dict.fromkeys(node.inputs) if tensor.dtype == F32]


def litert_forward(node):
    fed = {tensor: variable(tensor.values) for tensor in float_operands(node)}
    model = build_model([replace(node, inputs=[fed.get(use, use) for use in node.inputs])])
    interpreter = Interpreter(
        model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    inputs = [detail["index"] for detail in interpreter.get_input_details()]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def forward(*operands):
        for index, values in zip(inputs, operands, strict=True):
            interpreter.set_tensor(index, np.asarray(values, F32))
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return forward


def as_circle(nodes, place, options):
    code, tag, types = CIRCLE_OPERATORS[nodes[place].operator]
    nodes = [replace(node, operator="ABS") if node is nodes[place] else node for node in nodes]
    model = schema.ModelT.InitFromPackedBuf(build_model(nodes))
    model.operatorCodes[place] = schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)
    entry = model.subgraphs[0].operators[place]
    entry.builtinOptionsType, entry.builtinOptions = tag, CircleOptions(types, options)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"CIR0")
    return bytes(builder.Output())


def model_around(case, output_count):
    """Gives the model, and for each (node, input) that holds an operand's values, that operand."""
    net, places, made = Network(), {}, {}
    scale = net.input(1, 1)
    for operand in float_operands(case.node):
        if not operand.is_constant:
            places[len(net.nodes), 1] = operand
            column = net.apply("FULLY_CONNECTED", scale, constant(operand.values.reshape(-1, 1)))
            made[operand] = net.reshape(column, *operand.values.shape)
    place = len(net.nodes)
    places |= {(place, number): use for number, use in enumerate(case.node.inputs)}
    net.nodes.append(replace(case.node, inputs=[made.get(use, use) for use in case.node.inputs]))
    rows = [net.reshape(output, 1, -1) for output in case.node.outputs[:output_count]]
    if len(rows) > 1:
        net.apply("CONCATENATION", *rows, axis=1)
    if case.circle_options is not None:
        return as_circle(net.nodes, place, case.circle_options), places
    return build_model(net.nodes), places


def differences(function, values, weights):
    """The gradient of the function's weighted sum, and how far kinks within a step may move it."""
    centre = function()
    slopes, slack = np.zeros(values.size), np.zeros(values.size)
    for index, value in enumerate(values.flatten()):
        values.flat[index] = value + STEP
        above = function()
        values.flat[index] = value - STEP
        below = function()
        values.flat[index] = value
        slopes[index] = weights @ (above - below) / (2 * STEP)
        slack[index] = np.abs(weights) @ np.abs(above - 2 * centre + below) / (2 * STEP)
    return np.array([slopes, slack])


def expectations(forward, operands, random):
    """Targets, predictions, and the slopes and slack of the mean squared error by each operand."""
    targets, predictions = [], []
    totals = dict.fromkeys(operands, 0)
    for (scale,) in SAMPLES:
        factors = {operand: 1 if operand.is_constant else scale for operand in operands}
        values = [np.array(operand.values * factors[operand], np.float64) for operand in operands]

        def flat(values=values):
            return np.concatenate([np.float64(output).ravel() for output in forward(*values)])

        predictions.append(flat())
        targets.append(F32(predictions[-1] + random.normal(size=predictions[-1].shape)))
        weights = 2 * (predictions[-1] - targets[-1]) / targets[-1].size / len(SAMPLES)
        for operand, own in zip(operands, values, strict=True):
            totals[operand] += factors[operand] * differences(flat, own, weights)
    return np.array(targets), np.array(predictions), totals


def check_case(case, random, isas):
    """Gives the slack of each element that was compared, as a share of the largest slope."""
    operands = float_operands(case.node)
    forward = case.forward or litert_forward(case.node)
    targets, predictions, totals = expectations(forward, operands, random)
    model, places = model_around(case, len(forward(*(operand.values for operand in operands))))
    shares = []
    for number, options in enumerate(backends(isas)):
        sizes = {"batch_size": len(SAMPLES), "micro_batch_size": int(number == 1)}
        trainer = make_trainer(model, keep_gradients=True, **sizes, **options)
        context = f"{options}\n{pformat(case.node)}"
        _, found = trainer.step([SAMPLES], targets)
        tolerance = 1e-4 * np.abs(predictions).max() + 1e-7
        np.testing.assert_allclose(found, predictions, rtol=0, atol=tolerance, err_msg=context)
        checked = set()
        for parameter, gradient in zip(trainer.parameters, trainer.gradients(), strict=True):
            operand = places.get((parameter.node, parameter.input))
            if operand is not None:
                slopes, slack = totals[operand]
                largest = max(np.abs(slopes).max(), 1 / targets.size)
                errors = np.abs(gradient.ravel() - slopes) - slack
                assert errors.max() <= 1e-3 * largest, f"{operand} {context}"
                shares.extend(slack / largest)
                checked.add(operand)
        assert all(operand.is_constant or operand in checked for operand in operands), context
    return shares


@pytest.mark.parametrize("rule", CASES)
def test_rule(rule, isas):
    shares = []
    for seed in range(SEEDS):
        draw = Draw(f"{rule} {seed}", seed)
        case = CASES[rule](draw)
        case = case if isinstance(case, Case) else Case(case)
        if all(operand.is_constant for operand in float_operands(case.node)):
            float_operands(case.node)[0].is_constant = False
        shares += check_case(case, draw.random, isas)
    # Otherwise the comparison would say little.
    assert np.quantile(shares, 0.75) < 5e-3


# Operators that no .tflite file has.
ONNX_CASES = {"erf": np.vectorize(math.erf), "softplus": lambda x: np.logaddexp(x, 0)}


@pytest.mark.parametrize("rule", ONNX_CASES)
def test_rule_of_an_onnx_function(rule):
    values = F32([[-4, -1.5, -0.25, 0, 0.5, 1, 3]])
    nodes = [onnx_node("MatMul", "x w", "row"), onnx_node(rule.title(), "row")]
    model = model_of(nodes, {"x": SAMPLES[:1]}, constants={"w": values}).SerializeToString()
    above, below = (ONNX_CASES[rule](np.float64(values[0]) + step) for step in (STEP, -STEP))
    np.testing.assert_allclose(gradient_of_sum(model), (above - below) / (2 * STEP), atol=1e-5)


def test_every_rule_has_a_case():
    rules = set()
    for path in (Path(__file__).parents[2] / "src" / "train").glob("rules_*.c"):
        table = path.read_text().partition("const struct gradient_rule ")[2]
        rows = re.findall(r"^    (?:\{&operator_|\w*RULE\()(\w+)", table, re.MULTILINE)
        assert len(rows) == len(re.findall(r"^    (?:\{[^0]|[A-Z])", table, re.MULTILINE)), path
        rules.update(rows)
    assert rules == {*CASES, *ONNX_CASES}


def gradient_through(build, values):
    """Of the sum of the outputs by `values`, which `build` takes as a row."""
    net = Network()
    row = net.apply("FULLY_CONNECTED", net.input(1, 1), constant(F32(values).reshape(-1, 1)))
    build(net, row)
    return gradient_of_sum(net.nodes)


def gradient_of_sum(model):
    trainer = make_trainer(model, batch_size=1, keep_gradients=True)
    _, found = trainer.evaluate([SAMPLES[:1]])
    trainer.step([SAMPLES[:1]], found - F32(found.size / 2))
    return trainer.gradients()[0].ravel()


@pytest.mark.parametrize(("operator", "bound"), [("MAXIMUM", -np.inf), ("MINIMUM", np.inf)])
def test_an_infinite_bound_lets_the_gradient_pass(operator, bound):
    found = gradient_through(
        lambda net, row: net.apply(operator, constant(F32([bound])), row), [1, -2]
    )
    np.testing.assert_allclose(found, [1, 1], rtol=1e-6)


def test_a_comparison_is_a_mask_without_a_slope():
    def masked(net, row):
        is_positive = net.apply("GREATER", row, constant(F32([0])), dtype=bool)
        net.apply("MUL", row, net.apply("CAST", is_positive))

    np.testing.assert_allclose(gradient_through(masked, [1, -2, 3]), [1, 0, 1], rtol=1e-6)


def test_an_unused_output_has_no_gradient():
    def first_half(net, row):
        halves = Tensor(F32), Tensor(F32)
        net.nodes.append(Node("SPLIT", [indices(1), row], halves[0], {"numSplits": 2}, [halves[1]]))
        net.apply("NEG", halves[0])

    np.testing.assert_allclose(gradient_through(first_half, [1, 2, 3, 4]), [-1, -1, 0, 0])


def test_a_clamped_unit_vector():
    def clamped(net, row):
        net.apply("L2_NORMALIZATION", row, fusedActivationFunction=1)

    # The slopes of x / sqrt(x^2 + y^2).
    np.testing.assert_allclose(gradient_through(clamped, [3, -4]), [16 / 125, 12 / 125], rtol=1e-5)
