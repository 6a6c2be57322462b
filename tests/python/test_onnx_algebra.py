"""ONNX's Einsum, matrices and Fourier transforms, mostly against NumPy."""

import numpy as np
import pytest
from onnx_support import assert_close, check, model_of, node, reals, run_tarsia

from bench.libtarsia import TarsiaError

F32 = np.float32


def check_result(single, inputs, expected, tolerance=1e-5, **options):
    for symbolic in (False, True):
        model = model_of([single], inputs, symbolic=symbolic, **options)
        assert_close(run_tarsia(model, inputs.values()), [np.asarray(expected)], tolerance)


def operands_of(shapes):
    return {f"x{number}": reals(number, *shape) for number, shape in enumerate(shapes)}


def check_einsum(equation, shapes):
    inputs = operands_of(shapes)
    single = node("Einsum", " ".join(inputs), equation=equation)
    check_result(single, inputs, np.einsum(equation, *inputs.values()), 1e-4)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid,bhjd->bhij", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bqc,bchw->bqhw", [(2, 3, 4), (2, 4, 5, 6)]),
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...j,j->...i", [(2, 3, 4, 5), (5,)]),
        ("ij,ij->", [(1, 3), (3, 1)]),
        ("iii", [(3, 3, 3)]),
        ("ijij->ji", [(2, 3, 2, 3)]),
        ("aZ", [(2, 3)]),
        (",i->i", [(), (3,)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(equation, shapes):
    check_einsum(equation, shapes)


@pytest.mark.parametrize("seed", range(60))
def test_a_drawn_einsum(seed):
    random = np.random.default_rng(seed)
    sizes = dict(zip("abcDE", random.integers(1, 5, 5), strict=True))
    terms = [random.choice(list(sizes), random.integers(1, 5)) for _ in range(1 + seed % 4)]
    letters = np.unique(np.concatenate(terms))
    output = "".join(random.permutation(letters)[: random.integers(len(letters) + 1)])
    equation = ",".join(map("".join, terms)) + (f"->{output}" if seed % 5 else "")
    check_einsum(equation, [[sizes[letter] for letter in term] for term in terms])


@pytest.mark.parametrize(
    "equation",
    [
        "",
        "ij",
        "ij,jk,kl",
        "ij,j",
        "ij,jk->iz",
        "ij,jk->ii",
        "i1,jk",
        "ij,jk->i.",
        "......,jk",
        "ijk...,jk",
        "abcdefghij,jk",
        "ij,ij",
        "ii,jk",
    ],
)
def test_a_bad_equation_is_refused(equation):
    inputs = operands_of([(2, 3), (3, 4)])
    with pytest.raises(TarsiaError, match="expected"):
        run_tarsia(model_of([node("Einsum", "x0 x1", equation=equation)], inputs), inputs.values())


@pytest.mark.parametrize("order", [0, 1, 2, 7])
def test_determinants(order):
    matrices = reals(1, 2, 3, order, order)
    matrices[0, 0, :1, :1] = 0
    matrices[0, 1, :, :1] = 0
    check_result(node("Det", "x"), {"x": matrices}, np.linalg.det(matrices))


@pytest.mark.parametrize("diagonal", [-9, -1, 0, 2])
def test_diagonals_and_triangles(diagonal):
    check([node("EyeLike", "x", k=diagonal)], {"x": reals(2, 3, 5)})
    for upper in (0, 1):
        check(
            [node("Trilu", "x k", upper=upper)], {"x": reals(3, 2, 3, 5), "k": np.array(diagonal)}
        )


def parts_of(numbers):
    return np.stack([numbers.real, numbers.imag], -1)


# Powers of two, small factors, and large ones, which take a convolution.
@pytest.mark.parametrize("length", [1, 2, 15, 64, 61, 67, 202, 400])
@pytest.mark.parametrize("given", [9, 450])
def test_transforms_of_any_length(length, given):
    pairs = reals(4, 2, given, 3, 2, dtype=np.float64)
    numbers = pairs @ [1, 1j]
    options = {"constants": {"length": length, "axis": -3}, "tolerance": 1e-12}
    for values, inverse, one_sided, expected in (
        (pairs, 0, 0, parts_of(np.fft.fft(numbers, length, 1))),
        (pairs, 1, 0, parts_of(np.fft.ifft(numbers, length, 1))),
        (pairs[..., :1], 0, 1, parts_of(np.fft.rfft(numbers.real, length, 1))),
        (pairs, 1, 1, np.fft.irfft(numbers, length, 1)[..., None]),
    ):
        single = node("DFT", "x length axis", inverse=inverse, onesided=one_sided)
        check_result(single, {"x": values}, expected, **options)


@pytest.mark.parametrize("last_axis", [(), (1,)])
@pytest.mark.parametrize("names", ["x step window", "x step window length", "x step - length"])
def test_stft(names, last_axis):
    constants = {"step": 16, "window": reals(5, 40), "length": 40}
    check([node("STFT", names)], {"x": reals(6, 2, 203, *last_axis)}, constants=constants)


@pytest.mark.parametrize("periodic", [0, 1])
@pytest.mark.parametrize("kind", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_windows(kind, periodic):
    check([node(kind, "size", periodic=periodic)], {"size": np.array(25)}, opset=17)


@pytest.mark.parametrize(("bands", "length"), [(80, 400), (20, 511)])
def test_mel_weights(bands, length):
    constants = {"length": length, "rate": 16000, "low": F32(20), "high": F32(7600)}
    nodes = [node("MelWeightMatrix", "bands length rate low high")]
    check(nodes, {"bands": np.array(bands)}, constants=constants)
