"""ONNX's element-wise functions and activations."""

import json
import math

import numpy as np
import pytest
from onnx_support import assert_close, check, model_of, node, reals, run_tarsia

from bench.libtarsia import TarsiaError

F32 = np.float32
MICROSOFT = {"domain": "com.microsoft"}
# From the least normal floats to where exp overflows, in both signs.
SIZES = np.geomspace(1e-30, 80, 300)
WIDE = F32(np.concatenate([SIZES, -SIZES, [0, 200, 1e30]]))


def softplus(x):
    return np.logaddexp(x, 0)


def elu(x, alpha):
    return np.where(x < 0, alpha * np.expm1(np.minimum(x, 0)), x)


ACTIVATIONS = [
    ("Erf", {}, np.vectorize(math.erf)),
    ("Softplus", {}, softplus),
    ("Mish", {}, lambda x: x * np.tanh(softplus(x))),
    ("Softsign", {}, lambda x: x / (1 + abs(x))),
    ("Elu", {"alpha": -0.5}, lambda x: elu(x, -0.5)),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}, lambda x: 3 * elu(x, 2)),
    ("Celu", {"alpha": 4.0}, lambda x: 4 * elu(x / 4, 1)),
    ("Swish", {"alpha": 0.5}, lambda x: x * np.exp(-softplus(-x / 2))),
]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(("kind", "attributes", "formula"), ACTIVATIONS)
def test_an_activation_is_accurate_at_every_size(kind, attributes, formula, backend):
    model = model_of([node(kind, "x", **attributes)], {"x": WIDE}, opset=24)
    (found,) = run_tarsia(model, [WIDE], backends=backend)
    np.testing.assert_allclose(found, formula(np.float64(WIDE)), rtol=1e-5)


FUNCTIONS = "Erf Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Softplus IsNaN IsInf"


@pytest.mark.parametrize("kind", FUNCTIONS.split())
def test_a_function_inside_and_outside_its_domain(kind):
    values = np.concatenate([reals(1, 50), F32([np.nan, np.inf, -np.inf, 0, 1, -1])])
    check([node(kind, "x")], {"x": values})


@pytest.mark.parametrize(("positive", "negative"), [(0, 0), (0, 1), (1, 0)])
def test_infinities_of_one_sign(positive, negative):
    test = node("IsInf", "x", detect_positive=positive, detect_negative=negative)
    check([test], {"x": F32([np.nan, np.inf, -np.inf, 0])})


def test_thresholds():
    check([node("ThresholdedRelu", "x", alpha=-0.5)], {"x": reals(2, 3, 9)})
    check([node("Shrink", "x", lambd=1.5, bias=0.5)], {"x": np.arange(-5, 6, dtype=np.int32)})


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [
        ("Gelu", "x"),
        ("QuickGelu", "x"),
        ("FastGelu", "x"),
        ("FastGelu", "x b"),
        ("BiasGelu", "x b"),
    ],
)
def test_microsofts_gelus(kind, inputs):
    nodes = [node(kind, inputs, **MICROSOFT)]
    check(nodes, {"x": reals(3, 2, 5, 7) * 3}, constants={"b": reals(4, 7)}, tolerance=1e-5)


GELU_CONSTANTS = {"root": 2**0.5, "inverse": 0.5**0.5, "near": 1.414, "half": 0.5, "1": 1, "2": 2}
GELUS = [
    "Div x root a, Erf a b, Add b 1 c, Mul x c d, Mul d half y",
    "Mul x half d, Div x root a, Erf a b, Add 1 b c, Mul d c y",
    "Mul inverse x a, Erf a b, Add b 1 c, Div c 2 d, Mul d x y",
    "Mul x inverse a, Erf a b, Mul b half c, Add c half d, Mul x d y",
    "Div x root a, Erf a b, Mul x half c, Mul c b d, Add c d y",
]
NEAR_MISSES = [
    "Div x near a, Erf a b, Add b 1 c, Mul x c d, Mul d half y",
    "Div x root a, Tanh a b, Add b 1 c, Mul x c d, Mul d half y",
    "Div root x a, Erf a b, Add b 1 c, Mul x c d, Mul d half y",
    "Div x root a, Erf a b, Add b 1 c, Mul x c d, Div half d y",
    "Div x root a, Erf a b, Mul x half c, Mul c b d, Add x d y",
    "Div x root a, Erf a b, Mul x half c, Mul c b d, Add c 1 e, Add e d y",
]


@pytest.mark.parametrize("formula", GELUS + NEAR_MISSES)
def test_the_exact_gelu_becomes_one_step(tarsia, tmp_path, formula):
    steps = [step.split() for step in formula.split(",")]
    nodes = [node(kind, " ".join(names), output) for kind, *names, output in steps]
    inputs = {"x": reals(5, 4, 33)}
    constants = {name: F32(number) for name, number in GELU_CONSTANTS.items()}
    check(nodes, inputs, constants=constants)
    path = tmp_path / "model.onnx"
    path.write_bytes(model_of(nodes, inputs, constants=constants).SerializeToString())
    report = json.loads(tarsia("bench", path, "--runs", 1, "--profile", "--json").stdout)
    found = [name for step in report["steps"] for name in step["operators"]]
    assert found == ["gelu"] if formula in GELUS else "gelu" not in found


# ---- NaN and infinity ----

ODD = F32([np.nan, np.inf, -np.inf, 0, 1, -3, np.finfo(F32).min])


@pytest.mark.parametrize("kind", ["Max", "Min"])
@pytest.mark.parametrize("names", ["x z", "x one", "one x", "x nan", "z one x"])
def test_nan_wins_an_extreme(kind, names):
    constants = {"one": F32(1), "nan": F32(np.nan)}
    check([node(kind, names)], {"x": ODD, "z": ODD[:, None]}, constants=constants, tolerance=0)


@pytest.mark.parametrize(
    ("kind", "names"), [("Relu", "x"), ("Sign", "x"), ("Clip", "x a b"), ("Clip", "x b a")]
)
def test_nan_stays_nan(kind, names):
    check([node(kind, names)], {"x": ODD}, constants={"a": F32(-2), "b": F32(0.5)}, tolerance=0)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("kind", "sign"), [("ReduceMax", 1), ("ReduceMin", -1)])
def test_an_extreme_may_be_infinite(kind, sign, axis, backend):
    values = np.full((37, 37), -np.inf, F32)
    values[3, 20], values[30, 2] = np.finfo(F32).min, 5
    model = model_of([node(kind, "x", axes=[axis], keepdims=0)], {"x": values}, opset=13)
    (found,) = run_tarsia(model, [sign * values], backends=backend)
    np.testing.assert_array_equal(found, sign * values.max(axis))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("dtype", [F32, np.float64])
@pytest.mark.parametrize("classes", [2, 16, 41])
def test_a_log_probability_near_zero_keeps_its_digits(classes, dtype, backend):
    values = reals(6, 60, classes, dtype=dtype)
    values[:, 1] = 5 + np.arange(60)
    model = model_of([node("LogSoftmax", "x")], {"x": values})
    shifted = np.float64(values) - values[:, 1:2]
    expected = shifted - np.log1p(np.exp(np.delete(shifted, 1, 1)).sum(1, keepdims=True))
    np.testing.assert_allclose(run_tarsia(model, [values], backends=backend)[0], expected, 3e-5)


@pytest.mark.parametrize(
    ("minuend", "axes", "keeps"), [("x", [0], 1), ("z", [0], 1), ("x", [1], 0), ("x", [0, 1], 1)]
)
def test_a_spelled_log_softmax_and_its_near_misses(minuend, axes, keeps):
    nodes = [node("Exp", "x", "e"), node("ReduceSum", "e axes", "s", keepdims=keeps)]
    nodes += [node("Log", "s", "l"), node("Sub", f"{minuend} l")]
    check(nodes, {"x": reals(7, 5, 5), "z": reals(8, 5, 5)}, constants={"axes": axes})


# ---- Integers ----

INTEGER_RESULTS = [
    ("Add", {}, np.add),
    ("Sub", {}, np.subtract),
    ("Mul", {}, np.multiply),
    ("Max", {}, np.maximum),
    ("Min", {}, np.minimum),
    ("Less", {}, np.less),
    ("GreaterOrEqual", {}, np.greater_equal),
    ("Div", {}, lambda x, y: (x - np.fmod(x, y)) // y),
    ("Mod", {}, np.mod),
    ("Mod", {"fmod": 1}, np.fmod),
    ("BitwiseAnd", {}, np.bitwise_and),
    ("BitwiseOr", {}, np.bitwise_or),
    ("BitwiseXor", {}, np.bitwise_xor),
    ("BitShift", {"direction": "LEFT"}, np.left_shift),
    ("BitShift", {"direction": "RIGHT"}, np.right_shift),
]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64, np.uint64])
@pytest.mark.parametrize(("kind", "attributes", "formula"), INTEGER_RESULTS)
def test_integers_over_their_whole_range(kind, attributes, formula, dtype):
    limits = np.iinfo(dtype)
    drawn = np.random.default_rng(9).integers(limits.min + 1, limits.max, 12, dtype)
    values = np.concatenate([drawn, dtype([1, 5, limits.bits - 1, limits.bits, limits.max])])
    inputs = {"x": values[:, None], "z": values[values != 0]}
    model = model_of([node(kind, "x z", **attributes)], inputs, opset=28)
    assert_close(run_tarsia(model, inputs.values()), [formula(*inputs.values())])


@pytest.mark.parametrize("kind", ["Div", "Mod"])
def test_an_unsigned_division_by_zero_fails_the_run(kind):
    inputs = {"x": np.uint64([1, 2]), "z": np.uint64([3, 0])}
    with pytest.raises(TarsiaError, match="expected a divisor other than zero"):
        run_tarsia(model_of([node(kind, "x z")], inputs), inputs.values())


def test_the_remainder_of_floats_is_exact():
    inputs = {"x": F32([[1e20], [-7.5], [np.inf], [np.nan]]), "z": F32([0.3, -2, 0, -np.inf])}
    check([node("Mod", "x z", fmod=1)], inputs, tolerance=0)
