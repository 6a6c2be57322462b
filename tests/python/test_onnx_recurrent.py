"""ONNX's RNN, GRU and LSTM against ONNX Runtime."""

import numpy as np
import pytest
from onnx_support import assert_close, check, model_of, node, reals, run_oracle, run_tarsia

from bench.libtarsia import TarsiaError, UnsupportedError

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
OPERANDS = ("x", "w", "r", "b", "lengths", "h", "c", "p")


def layer(kind, given="b h c", sizes=(5, 3, 4, 6), seed=0, **attributes):
    """Gives the nodes, the inputs, the outputs' names and the weights."""
    steps, batches, features, units = sizes
    count = 2 if attributes.get("direction") == "bidirectional" else 1
    rows = GATES[kind] * units
    arrays = {
        "x": reals(seed, steps, batches, features),
        "w": reals(seed + 1, count, rows, features) / np.float32(features**0.5),
        "r": reals(seed + 2, count, rows, units) / np.float32(units**0.5),
        "b": reals(seed + 3, count, 2 * rows) / 2,
        "lengths": np.arange(batches, dtype=np.int32)[::-1] * 2 % (steps + 1),
        "h": reals(seed + 4, count, batches, units),
        "c": reals(seed + 5, count, batches, units),
        "p": reals(seed + 6, count, 3 * units),
    }
    names = OPERANDS if kind == "LSTM" else OPERANDS[:6]
    names = [name if name in ["x", "w", "r", *given.split()] else "-" for name in names]
    outputs = "y last memory" if kind == "LSTM" else "y last"
    attributes = {"hidden_size": units, **attributes}
    inputs = {name: arrays[name] for name in ("x", "lengths", "h", "c") if name in names}
    weights = {name: arrays[name] for name in "wrbp" if name in names}
    return [node(kind, " ".join(names), outputs, **attributes)], inputs, outputs, weights


@pytest.mark.parametrize("seed", range(60))
def test_cells_with_any_operands_and_sizes(seed):
    random = np.random.default_rng(seed)
    kind = list(GATES)[seed % 3]
    given = " ".join(name for name in OPERANDS[3:] if random.random() < 0.6)
    sizes = [int(random.choice(c)) for c in ([1, 2, 7], [1, 3, 27], [1, 9], [1, 5, 16, 37, 70])]
    attributes = {"direction": str(random.choice(["forward", "reverse", "bidirectional"]))}
    if random.random() < 0.3:
        attributes["clip"] = 0.7
    if kind != "RNN":
        flag = "input_forget" if kind == "LSTM" else "linear_before_reset"
        attributes[flag] = int(random.integers(2))
    check(*layer(kind, given, sizes, seed, **attributes), opset=int(random.choice([7, 14, 22])))


@pytest.mark.parametrize("kind", GATES)
def test_weights_that_are_inputs(kind):
    nodes, inputs, outputs, weights = layer(kind, "b h c p", direction="bidirectional")
    check(nodes, inputs | weights, outputs)


@pytest.mark.parametrize(
    ("kind", "names", "alphas", "betas"),
    [
        ("LSTM", "HardSigmoid Softsign Relu Sigmoid Elu ScaledTanh", [0.3, 0.9, 0.8], [0.4, 1.5]),
        ("LSTM", "HardSigmoid LeakyRelu Elu Tanh Sigmoid Softplus", [], []),
        ("GRU", "Sigmoid Affine HardSigmoid ThresholdedRelu", [0.5, 0.1, 0.2], [0.1, 0.6]),
        ("RNN", "Relu Sigmoid", [], []),
    ],
)
def test_activations_take_their_parameters_in_turn(kind, names, alphas, betas):
    lists = {"activation_alpha": alphas, "activation_beta": betas} if alphas else {}
    check(*layer(kind, direction="bidirectional", activations=names.split(), **lists))


@pytest.mark.parametrize("kind", GATES)
@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
def test_the_batch_may_come_first(kind, direction):
    nodes, inputs, outputs, weights = layer(kind, direction=direction)
    states, *last = run_oracle(model_of(nodes, inputs, outputs, weights), inputs)
    inputs = {name: array.swapaxes(0, 1).copy() for name, array in inputs.items()}
    model = model_of(layer(kind, direction=direction, layout=1)[0], inputs, outputs, weights)
    expected = [states.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in last)]
    assert_close(run_tarsia(model, inputs.values()), expected)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_empty_sequence_hands_the_states_on(threads):
    nodes, inputs, outputs, weights = layer("LSTM", sizes=(0, 3, 4, 6))
    found = run_tarsia(model_of(nodes, inputs, outputs, weights), inputs.values(), threads=threads)
    assert_close(found, [np.zeros((0, 1, 3, 6), np.float32), inputs["h"], inputs["c"]])


def test_a_length_beyond_the_sequence_fails_the_run():
    nodes, inputs, outputs, weights = layer("GRU", "lengths")
    model = model_of(nodes, inputs, outputs, weights)
    with pytest.raises(TarsiaError, match="expected a length from 0 to 5, found 6"):
        run_tarsia(model, [inputs["x"], np.int32([1, 6, 2])])


@pytest.mark.parametrize(
    ("attributes", "error", "message"),
    [
        ({"activations": ["Sigmoid", "Gelu"]}, UnsupportedError, "found 'Gelu'"),
        ({"activations": ["Sigmoid"]}, UnsupportedError, "activation for each gate"),
        ({"activations": ["Sigmoid", "ScaledTanh"]}, UnsupportedError, "activation_alpha"),
        ({"hidden_size": 7}, TarsiaError, "hidden_size of 6"),
        ({"clip": -1.0}, TarsiaError, "clip of 0 or more"),
    ],
)
def test_bad_attributes_are_named(attributes, error, message):
    nodes, inputs, outputs, weights = layer("GRU", **attributes)
    with pytest.raises(error, match=message):
        run_tarsia(model_of(nodes, inputs, outputs, weights), inputs.values())
