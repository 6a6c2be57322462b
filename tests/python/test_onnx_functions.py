"""ONNX's element-wise functions and activations."""

import json

import numpy as np
import pytest
from onnx_support import check, model_of, node, reals, run_tarsia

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
