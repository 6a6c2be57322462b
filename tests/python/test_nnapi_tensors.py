"""NNAPI's operations along axes, ONE's additions, and what changes between executions."""

import re

import numpy as np
import pytest
from installation import WARNINGS, call, exported_names
from nnapi_cases import check, compile_operation, draw, library, operand_of, quantized, reals_of
from nnapi_driver import CODES, HEADER_TEXT, HEADERS, Compiled, Operand, ResultError, assert_close

__all__ = ["library"]


def test_library_exports_exactly_what_the_headers_declare(binary):
    path = binary.parent / "lib" / "libneuralnetworks.so"
    assert exported_names(path) == set(re.findall(r"\b(ANeuralNetworks\w+)\(", HEADER_TEXT))


@pytest.mark.parametrize("compiler", ["cc -x c -std=c11", "c++ -x c++ -std=c++11"])
def test_headers_compile(compiler):
    source = "#include <NeuralNetworksEx.h>\n#include <NeuralNetworks.h>\n"
    call(*compiler.split(), *WARNINGS, "-I", HEADERS, "-fsyntax-only", "-", input=source)


def test_headers_have_the_numbers_and_functions_of_one(corpus):
    lines = (corpus / "nnapi" / "codes.tsv").read_text().splitlines()[1:]
    numbers = {name: int(number) for _, name, number in map(str.split, lines)}
    later = {"MODEL", "QUANTIZED_LSTM", "IF", "WHILE", "ELU", "HARD_SWISH", "FILL", "RANK"}
    assert {name for name in numbers if CODES.get(name) != numbers[name]} == later
    for function in (corpus / "nnapi" / "functions.txt").read_text().split():
        assert function + "(" in HEADER_TEXT


@pytest.mark.parametrize("axis", range(-4, 4))
def test_operations_along_an_axis(library, axis):
    values = draw(np.random.default_rng(1), 4, 2, 6, 8, scale=2)

    def softmax(reals):
        return np.exp(1.5 * reals) / np.exp(1.5 * reals).sum(axis, keepdims=True)

    def unit(reals):
        return reals / np.linalg.norm(reals, axis=axis, keepdims=True)

    check(library, "SOFTMAX", [values, 1.5, axis], softmax(values))
    check(library, "LOG_SOFTMAX", [values, 1.5, axis], np.log(softmax(values)))
    check(library, "L2_NORMALIZATION", [values, axis], unit(values))
    stored = quantized(values, 0.02, 120)
    check(library, "SOFTMAX", [stored, 1.5, axis], quantized(softmax(reals_of(stored)), 1 / 256))
    check(
        library, "L2_NORMALIZATION", [stored, axis], quantized(unit(reals_of(stored)), 1 / 128, 128)
    )

    places = np.arange(values.shape[axis])
    near = np.abs(places[:, None] - places) <= 2
    sums = np.moveaxis(np.tensordot(values**2, near, (axis, 0)), -1, axis)
    inputs = [values, 2, 1.5, 0.25, 0.75, axis]
    check(library, "LOCAL_RESPONSE_NORMALIZATION", inputs, values / (1.5 + 0.25 * sums) ** 0.75)

    order = [
        group * (len(places) // 2) + index
        for index in places[: len(places) // 2]
        for group in (0, 1)
    ]
    check(library, "CHANNEL_SHUFFLE", [values, 2, axis], values.take(order, axis))


def test_bytes_are_rescaled(library):
    random = np.random.default_rng(2)
    first = quantized(draw(random, 3, 4), 0.01, 100)
    second = quantized(draw(random, 3, 4), 0.02, 140)
    left, right = reals_of(first), reals_of(second)
    for name, extra, result in (
        ("MAXIMUM", [], np.maximum(left, right)),
        ("SUB", [0], left - right),
        ("MUL", [1], np.maximum(left * right, 0)),
        ("CONCATENATION", [1], np.concatenate([left, right], 1)),
    ):
        check(library, name, [first, second, *extra], quantized(result, 0.015, 128))
    padded = quantized(np.pad(left, [(1, 0), (0, 2)]), 0.01, 100)
    check(library, "PAD", [first, [[1, 0], [0, 2]]], padded)


def test_casts_round_and_saturate(library):
    stored = quantized(np.array([0, 7, 255]), 1)
    check(library, "CAST", [[-5, 7, 300]], stored)
    halves = Operand("TENSOR_FLOAT16", (1,))
    singles = Operand("TENSOR_FLOAT32", (1,))
    casts = [("CAST", [0], [1]), ("CAST", [1], [2])]
    (found,) = Compiled(library, [singles, halves, singles], casts, [0], [2]).run([[0.1]], [1])
    assert found[0] == np.float32(np.float16(0.1))


def test_a_result_with_no_axis_left_is_a_vector(library):
    values = np.array([[1.0, 2.0], [3.0, 6.0]])
    check(library, "MEAN", [values, [0, 1], 0], [3.0])
    check(library, "MEAN", [values, [0], 1], [[2.0, 4.0]])
    check(library, "ARGMAX", [values[0], 0], [1])
    check(library, "SQUEEZE", [values[:1, :1], [0, 1]], [1.0])
    check(library, "STRIDED_SLICE", [values, [1, 0], [2, 1], [1, 1], 0, 0, 3], [3.0])


def test_sparse_projections_differ_by_the_row_number(library):
    random = np.random.default_rng(3)
    inputs = [draw(random, 4, 3), random.integers(-999, 999, (5, 2)), draw(random, 5)]
    operands = [operand_of(value, False) for value in (*inputs, 2)]
    dense = compile_operation(library, "LSH_PROJECTION", operands, [Operand("TENSOR_INT32")], [])
    signatures = dense.run([], [12])[0].reshape(4, 3) @ [4, 2, 1]
    check(library, "LSH_PROJECTION", [*inputs, 1], signatures)
    check(library, "LSH_PROJECTION", [*inputs, 3], signatures + 8 * np.arange(4))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk->ik", [(2, 3), (3, 4)]),
        ("abc,cde->abde", [(2, 3, 4), (4, 2, 3)]),
        ("abcd,aecd->acbe", [(2, 3, 4, 2), (2, 5, 4, 2)]),
        ("ab,c->cb", [(2, 3), (4,)]),
        ("...ij,...jk->...ki", [(2, 1, 3, 4), (5, 4, 2)]),
        ("abc->ca", [(2, 3, 4)]),
    ],
)
def test_einsum(library, equation, shapes):
    random = np.random.default_rng(4)
    arrays = [draw(random, *shape) for shape in shapes]
    text = quantized(np.frombuffer(equation.encode(), np.uint8), 1)
    check(library, "EINSUM_EX", [*arrays, text], np.einsum(equation, *arrays))


@pytest.mark.parametrize(
    "equation", ["ij", "ij->k", "ii->i", "i...jk->i", "i,j->i", "abcdefghi->a"]
)
def test_einsum_refuses_an_equation(library, equation):
    text = quantized(np.frombuffer(equation.encode(), np.uint8), 1)
    with pytest.raises(ResultError, match="Compilation_finish returned 4"):
        check(library, "EINSUM_EX", [np.ones((2, 2)), text], np.ones(2))


@pytest.mark.parametrize(
    ("name", "inputs", "output"),
    [
        ("SOFTMAX", [np.ones((2, 2)), 1.0, -3], np.ones((2, 2))),
        ("SOFTMAX", [np.ones((2, 2)), 1.0, 2], np.ones((2, 2))),
        ("L2_NORMALIZATION", [np.ones((2, 2)), -4], np.ones((2, 2))),
        ("ADD", [np.ones(2), np.ones(2), 0], np.ones(3)),
    ],
)
def test_wrong_axis_or_output_shape_fails_the_compilation(library, name, inputs, output):
    with pytest.raises(ResultError, match="Compilation_finish returned 4"):
        check(library, name, inputs, output)


def test_other_additions_of_one(library):
    random = np.random.default_rng(5)
    values, row = draw(random, 2, 4, 5), draw(random, 5)
    check(library, "MATRIX_BAND_PART_EX", [values, 1, 2], np.tril(np.triu(values, -1), 2))
    check(library, "MATRIX_BAND_PART_EX", [values, -1, 0], np.tril(values))
    check(library, "BROADCAST_TO_EX", [row, [2, 5]], np.broadcast_to(row, (2, 5)))
    check(library, "ADDV2_EX", [values, row], values + row)
    check(library, "SPLIT_V_EX", [values, [2, -1], [-1], 2], values[..., :2], values[..., 2:])
    check(library, "LESS_EX", [values, row], quantized(values < row, 1))
    flags = [quantized(values > 0, 1), quantized(row > 0, 1)]
    check(library, "LOGICAL_OR_EX", flags, quantized((values > 0) | (row > 0), 1))


def test_shapes_and_parameters_change_between_executions(library):
    random = np.random.default_rng(6)
    matrix = Operand("TENSOR_FLOAT32", (0, 0))
    operands = [matrix, Operand("FLOAT32"), matrix]
    compiled = Compiled(library, operands, [("SOFTMAX", [0, 1], [2])], [0, 1], [2])
    for _ in range(60):  # more values of beta than a compilation keeps graphs for
        values, beta = draw(random, *random.integers(1, 5, 2)), random.integers(1, 13) / 4
        (found,) = compiled.run([values, beta], [16], states_shapes=True)
        assert_close(found, np.exp(beta * values) / np.exp(beta * values).sum(1, keepdims=True))


def test_operations_run_in_the_order_of_their_operands(library):
    vector = Operand("TENSOR_FLOAT32", (2,))
    operations = [("EXP", [2], [3]), ("NEG", [1], [2]), ("ABS", [0], [1])]
    (found,) = Compiled(library, [vector] * 4, operations, [0], [3]).run([[-1, 2]], [2])
    assert_close(found, np.exp([-1.0, -2.0]))
