"""NNAPI's recurrent operations against their definitions in NumPy."""

import dataclasses

import numpy as np
import pytest
from nnapi_cases import activate, check, draw, library, quantized, reals_of
from nnapi_driver import Compiled, Operand

__all__ = ["library"]

BATCHES, STEPS, FEATURES, CELLS = 2, 3, 5, 4
TANH, SIGMOID = 4, 6
CELL_CLIP, PROJECTION_CLIP = 0.75, 0.5
ACTIVATIONS = [0, 1, 3, TANH, SIGMOID]


class Rnn:
    def __init__(self, random, activation, extra=0, features=FEATURES):
        self.activation = activation
        self.weights = [
            draw(random, CELLS, features),
            draw(random, CELLS, CELLS),
            draw(random, CELLS),
        ]
        self.auxiliary = [draw(random, CELLS, extra) if extra else None]
        self.states = [draw(random, BATCHES, CELLS)]

    def step(self, values, extra, states):
        weights, recurrent, bias = self.weights
        sums = values @ weights.T + states[0] @ recurrent.T + bias
        if extra is not None:
            sums += extra @ self.auxiliary[0].T
        return [activate(sums, self.activation)]


class Lstm:
    """A full one has an input gate, peepholes, layer norms and a projection."""

    def __init__(self, random, activation, is_full, extra=0, features=FEATURES):
        self.activation, self.is_full = activation, is_full
        units = 3 if is_full else CELLS

        def gates(*shape):
            return [draw(random, *shape) if gate or is_full else None for gate in range(4)]

        def optional(*shape):
            return draw(random, *shape) if is_full else None

        self.inputs, self.recurrent = gates(CELLS, features), gates(CELLS, units)
        self.peepholes = [optional(CELLS) for _ in range(3)]
        self.biases, self.projection = gates(CELLS), [optional(units, CELLS), optional(units)]
        self.weights = self.inputs + self.recurrent + self.peepholes + self.biases + self.projection
        self.norms = [optional(CELLS) for _ in range(4)]
        self.auxiliary = gates(CELLS, extra) if extra else [None] * 4
        self.states = [draw(random, BATCHES, units), draw(random, BATCHES, CELLS)]

    def step(self, values, extra, states):
        def gate(number, peephole, cell):
            sums = values @ self.inputs[number].T + states[0] @ self.recurrent[number].T
            if extra is not None:
                sums += extra @ self.auxiliary[number].T
            if self.is_full:
                sums += 0 if peephole is None else self.peepholes[peephole] * cell
                centered = sums - sums.mean(1, keepdims=True)
                sums = centered / sums.std(1, keepdims=True) * self.norms[number]
            return activate(sums + self.biases[number], self.activation if number == 2 else SIGMOID)

        kept = gate(1, 1, states[1])
        admitted = gate(0, 0, states[1]) if self.is_full else 1 - kept
        cell = np.clip(kept * states[1] + admitted * gate(2, None, None), -CELL_CLIP, CELL_CLIP)
        output = gate(3, 2, cell) * activate(cell, self.activation)
        if self.is_full:
            output = output @ self.projection[0].T + self.projection[1]
            output = np.clip(output, -PROJECTION_CLIP, PROJECTION_CLIP)
        return [output, cell]


def unroll(cell, sequence, extra=None, backward=False):
    """Takes and gives time-major sequences, and gives the last states too."""
    states, outputs = cell.states, [None] * STEPS
    for time in range(STEPS)[:: -1 if backward else 1]:
        states = cell.step(sequence[time], None if extra is None else extra[time], states)
        outputs[time] = states[0]
    return np.array(outputs), states


def ordered(sequence, time_major):
    return sequence if time_major or sequence is None else sequence.swapaxes(0, 1)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("time_major", [False, True])
def test_rnn(library, time_major, activation):
    random = np.random.default_rng(1)
    cell, sequence = Rnn(random, activation), draw(random, STEPS, BATCHES, FEATURES)
    operands = [*cell.weights, *cell.states, activation]
    outputs, states = unroll(cell, sequence)
    check(library, "RNN", [sequence[0], *operands], outputs[0], outputs[0])
    inputs = [ordered(sequence, time_major), *operands, int(time_major)]
    check(library, "UNIDIRECTIONAL_SEQUENCE_RNN", inputs, ordered(outputs, time_major))
    check(library, "UNIDIRECTIONAL_SEQUENCE_RNN", inputs, ordered(outputs, time_major), *states)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("is_full", [False, True])
def test_lstm(library, is_full, activation):
    random = np.random.default_rng(2)
    cell, sequence = Lstm(random, activation, is_full), draw(random, STEPS, BATCHES, FEATURES)
    operands = [*cell.weights, *cell.states, activation, CELL_CLIP, PROJECTION_CLIP]
    first = cell.step(sequence[0], None, cell.states)
    room = np.zeros((BATCHES, CELLS * (4 if is_full else 3)))
    check(library, "LSTM", [sequence[0], *operands, *cell.norms], room, *first, first[0])
    outputs, states = unroll(cell, sequence)
    for time_major in False, True:
        inputs = [ordered(sequence, time_major), *operands, time_major, *cell.norms]
        check(
            library, "UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, ordered(outputs, time_major), *states
        )


@pytest.mark.parametrize("kind", ["rnn", "coupled", "full"])
@pytest.mark.parametrize("linking", ["none", "cross", "parallel"])
@pytest.mark.parametrize(("time_major", "merges"), [(False, True), (True, False)])
def test_both_directions(library, kind, linking, time_major, merges):
    random = np.random.default_rng(3)
    sequence = draw(random, STEPS, BATCHES, FEATURES)
    extra = None if linking == "none" else draw(random, STEPS, BATCHES, 2)
    added = extra if linking == "cross" else None
    second = extra if linking == "parallel" else sequence
    sizes = [(0 if added is None else 2, values.shape[2]) for values in (sequence, second)]
    forward, backward = (
        Rnn(random, TANH, *size) if kind == "rnn" else Lstm(random, TANH, kind == "full", *size)
        for size in sizes
    )
    ahead, ahead_states = unroll(forward, sequence, added)
    behind, behind_states = unroll(backward, second, added, backward=True)
    outputs = [np.concatenate([ahead, behind], 2)] if merges else [ahead, behind]
    outputs = [ordered(output, time_major) for output in outputs]

    auxiliary = [ordered(extra, time_major), *forward.auxiliary, *backward.auxiliary]
    if kind == "rnn":
        cells = forward.weights + forward.states + backward.weights + backward.states
        name, rest = "BIDIRECTIONAL_SEQUENCE_RNN", [TANH, time_major, merges]
    else:
        cells = forward.weights + backward.weights + forward.states + backward.states
        name, rest = "BIDIRECTIONAL_SEQUENCE_LSTM", [TANH, CELL_CLIP, PROJECTION_CLIP, merges]
        rest += [time_major, *forward.norms, *backward.norms]
    inputs = [ordered(sequence, time_major), *cells, *auxiliary, *rest]
    check(library, name, inputs, *outputs)
    check(library, name, inputs, *outputs, *ahead_states, *behind_states)


def test_a_state_of_unspecified_shape_passes_between_cells(library):
    random = np.random.default_rng(4)
    cell, values = Rnn(random, TANH), draw(random, BATCHES, FEATURES)
    unknown = Operand("TENSOR_FLOAT32", (0, 0))
    constants = [dataclasses.replace(unknown, dims=item.shape, value=item) for item in cell.weights]
    operands = [unknown, *constants, unknown, Operand("INT32", value=TANH), *[unknown] * 4]
    steps = [("RNN", range(6), [6, 7]), ("RNN", [0, 1, 2, 3, 6, 5], [8, 9])]
    compiled = Compiled(library, operands, steps, [0, 4], [9])
    for batches in 2, 1:
        first = [cell.states[0][:batches]]
        expected = cell.step(values[:batches], None, cell.step(values[:batches], None, first))
        found = compiled.run([values[:batches], *first], [BATCHES * CELLS], states_shapes=True)
        np.testing.assert_allclose(found[0], expected[0], atol=1e-5)


@pytest.mark.parametrize(("memory", "activation"), [(1, 0), (3, 1), (3, SIGMOID)])
def test_svdf(library, memory, activation):
    random = np.random.default_rng(5)
    values, weights = draw(random, BATCHES, FEATURES), draw(random, 6, FEATURES)
    times, bias, state = draw(random, 6, memory), draw(random, 3), draw(random, BATCHES, 6, memory)
    inputs = [values, weights, times, bias, state.reshape(BATCHES, -1).copy(), 2, activation]
    state[..., -1] = values @ weights.T
    output = (state * times).reshape(BATCHES, 3, -1).sum(2) + bias
    shifted = np.pad(state[..., 1:], [(0, 0), (0, 0), (0, 1)]).reshape(BATCHES, -1)
    check(library, "SVDF", inputs, shifted, activate(output, activation))


def test_quantized_lstm_follows_the_real_cell(library):
    random = np.random.default_rng(6)
    values = quantized(draw(random, BATCHES, FEATURES), 1 / 128, 128)
    last = quantized(draw(random, BATCHES, CELLS), 1 / 128, 128)
    state = quantized(draw(random, BATCHES, CELLS), 1 / 2048, 0, np.int16)
    right = [quantized(draw(random, CELLS, FEATURES), 1 / 256, 100) for _ in range(4)]
    left = [quantized(draw(random, CELLS, CELLS), 1 / 256, 100) for _ in range(4)]
    steps = random.integers(-(2**15), 2**15, (4, CELLS))
    biases = [Operand("TENSOR_INT32", (CELLS,), 2**-15, value=bias) for bias in steps]
    joined = np.hstack([reals_of(values), reals_of(last)])
    admitted, kept, new, shown = (
        joined @ np.hstack([reals_of(left[gate]), reals_of(right[gate])]).T + reals_of(biases[gate])
        for gate in range(4)
    )
    cell = activate(kept, SIGMOID) * reals_of(state) + activate(admitted, SIGMOID) * np.tanh(new)
    output = quantized(activate(shown, SIGMOID) * np.tanh(cell), 1 / 128, 128)
    inputs = [values, *right, *left, *biases, state, last]
    check(library, "QUANTIZED_16BIT_LSTM", inputs, quantized(cell, 1 / 2048, 0, np.int16), output)
