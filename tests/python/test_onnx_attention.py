"""ONNX's operators for transformers, against ONNX Runtime or, where it lacks them, onnx's own."""

import json

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_close, check, model_of, node, operators_of, reals, run_tarsia

from bench.libtarsia import TarsiaError

pytest_plugins = ["cli_workspace"]


def check_by_reference(nodes, inputs, outputs="y", opset=29):
    expected = ReferenceEvaluator(model_of(nodes, inputs, outputs, opset=opset)).run(None, inputs)
    for symbolic, backend in ((False, "cpu"), (True, "cpu"), (False, "reference")):
        model = model_of(nodes, inputs, outputs, opset=opset, symbolic=symbolic)
        assert_close(run_tarsia(model, inputs.values(), backends=backend), expected)


def attention(seed, tokens=20):
    """A node with any of the options, and with more keys than the fast kernel takes at a time."""
    random = np.random.default_rng(seed)
    heads, key_heads, keys = 4, int(random.choice([1, 2, 4])), int(random.choice([7, 110]))
    inputs = {
        "q": reals(seed, 2, heads, tokens, 8),
        "k": reals(seed + 1, 2, key_heads, keys, 8),
        "v": reals(seed + 2, 2, key_heads, keys, 5),
    }
    attributes = {"is_causal": int(random.integers(2))}
    if seed % 2:
        inputs = {n: a.swapaxes(1, 2).reshape(2, a.shape[2], -1) for n, a in inputs.items()}
        attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    cache = random.choice(["none", "past", "counts"])
    if random.random() < 0.7:
        front = [(tokens,), (heads, tokens), (2, 1, tokens), (2, heads, tokens)][seed // 2 % 4]
        allowed = random.random((*front, keys + 3 * (cache == "past") - seed % 3)) < 0.7
        allowed[..., 1, :] = False
        allowed[..., 2, :100] = False
        biases = np.where(allowed, reals(seed, *allowed.shape), np.float32(-np.inf))
        inputs["mask"] = allowed if random.random() < 0.5 else biases
    if cache == "past":
        inputs |= {"pk": reals(3, 2, key_heads, 3, 8), "pv": reals(4, 2, key_heads, 3, 5)}
    if cache == "counts":
        inputs["counts"] = np.int64([keys - 2, 3])
    options = {"scale": 0.2, "left_window_size": 4, "right_window_size": 2}
    attributes |= {name: value for name, value in options.items() if random.random() < 0.3}
    names = [n if n in inputs else "-" for n in ("q", "k", "v", "mask", "pk", "pv", "counts")]
    return " ".join(names), inputs, attributes


@pytest.mark.parametrize("seed", range(40))
def test_attention_with_any_options(seed):
    names, inputs, attributes = attention(seed, tokens=20 if seed % 5 else 3)
    outputs = "y keys values" if "pk" in inputs else "y"
    check_by_reference([node("Attention", names, outputs, **attributes)], inputs, outputs)


@pytest.mark.parametrize("seed", range(9))
def test_attention_shows_its_scores(seed):
    names, inputs, attributes = attention(seed)
    attributes |= {"softcap": 1.5, "qk_matmul_output_mode": 1 + seed % 3}
    outputs = "y keys values scores"
    check_by_reference([node("Attention", names, outputs, **attributes)], inputs, outputs)


@pytest.mark.parametrize("filler", [0, 1])
@pytest.mark.parametrize("keys", [7, 110])
def test_pytorchs_guard_against_nan_joins_the_kernel(space, keys, filler):
    inputs = {"q": reals(0, 2, 20, 8), "k": reals(1, 2, 8, keys), "v": reals(2, 2, keys, 5)}
    inputs["b"] = reals(3, 20, keys)
    inputs["b"][1] = inputs["b"][2, :-1] = -np.inf
    inputs["b"][3, 2], inputs["b"][4, -1] = np.nan, np.inf
    nodes = [
        node("MatMul", "q k", "products"),
        node("Add", "products b", "scores"),
        node("Softmax", "scores", "weights"),
        node("IsNaN", "weights", "undefined"),
        node("Where", "undefined filler weights", "guarded"),
        node("MatMul", "guarded v"),
    ]
    constants = {"filler": np.float32(filler)}
    check(nodes, inputs, constants=constants)
    operators = operators_of(space, model_of(nodes, inputs, constants=constants))
    assert (operators == ["attention"]) == (filler == 0)


@pytest.mark.parametrize("seed", range(12))
def test_attention_becomes_one_kernel(tarsia, tmp_path, seed):
    names, inputs, attributes = attention(seed)
    model = model_of([node("Attention", names, **attributes)], inputs, opset=25)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    plan = json.loads(tarsia("plan", "--json", tmp_path / "model.onnx").stdout)
    operators = json.dumps(plan["steps"])
    assert '"attention"' in operators
    assert '"batch_matmul"' not in operators


@pytest.mark.parametrize(
    ("names", "attributes", "message"),
    [
        ("x x x", {"kv_num_heads": 2}, "positive q_num_heads"),
        ("x x x", {"q_num_heads": 3, "kv_num_heads": 2}, "reshape"),
        ("x x x - x", {"q_num_heads": 2, "kv_num_heads": 2}, "past keys with past values"),
        ("x x x", {"qk_matmul_output_mode": 4}, "from 0 to 3"),
    ],
)
def test_bad_attention_is_named(names, attributes, message):
    inputs = {"x": reals(0, 1, 2, 6)}
    with pytest.raises(TarsiaError, match=message):
        run_tarsia(model_of([node("Attention", names, **attributes)], inputs), inputs.values())


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("depth", [0, 4])
@pytest.mark.parametrize("shape", [(2, 3, 5, 8), (2, 5, 24)])
def test_rotary_embedding(interleaved, depth, shape):
    attributes = {"interleaved": interleaved, "rotary_embedding_dim": depth, "num_heads": 3}
    inputs = {"x": reals(0, *shape), "places": np.arange(10).reshape(2, 5) * 3 % 7}
    tables = {"cos": reals(1, 7, depth // 2 or 4), "sin": reals(2, 7, depth // 2 or 4)}
    nodes = [node("RotaryEmbedding", "x cos sin places", **attributes)]
    check(nodes, inputs, constants=tables, opset=23)


def test_tensor_scatter_wraps_only_if_it_is_circular():
    inputs = {"cache": reals(0, 2, 5, 3), "new": reals(1, 2, 2, 3), "at": np.int64([1, 4])}
    check_by_reference([node("TensorScatter", "cache new at", mode="circular", axis=1)], inputs)
    with pytest.raises(TarsiaError, match="found 5"):
        run_tarsia(model_of([node("TensorScatter", "cache new at")], inputs), inputs.values())


@pytest.mark.parametrize(("length", "taps", "dilation"), [(0, 3, 1), (1, 4, 2), (9, 1, 3)])
def test_causal_convolution(length, taps, dilation):
    inputs = {"x": reals(0, 2, 5, length), "w": reals(1, 5, 1, taps), "b": reals(2, 5)}
    inputs["past"] = reals(3, 2, 5, (taps - 1) * dilation)
    options = {"dilation": dilation, "activation": "silu"}
    nodes = [node("CausalConvWithState", "x w b past", "y state", **options)]
    check_by_reference(nodes, inputs, "y state")


@pytest.mark.parametrize("tokens", [0, 1, 70])
@pytest.mark.parametrize(("heads", "value_heads"), [(4, 0), (2, 6)])
def test_linear_attention_unrolled_and_as_a_loop(tokens, heads, value_heads):
    count = value_heads or 2
    widths = {"q": heads * 3, "k": 2 * 3, "v": count * 5, "decay": count * 3, "beta": count}
    inputs = {name: reals(width, 2, tokens, width) / 3 for name, width in widths.items()}
    inputs["decay"] -= 1
    options = {"q_num_heads": heads, "kv_num_heads": 2, "v_num_heads": value_heads}
    nodes = [node("LinearAttention", "q k v - decay beta", "y last all", **options)]
    check_by_reference(nodes, inputs, "y last all")


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("SkipLayerNormalization", "x skip scale"),
        ("SkipLayerNormalization", "x skip scale shift bias"),
        ("SkipSimplifiedLayerNormalization", "x skip scale bias"),
    ],
)
def test_norms_of_a_residual_sum(kind, names):
    inputs = {"x": reals(0, 2, 3, 8) / 1000, "skip": reals(1, 2, 3, 8) / 1000}
    weights = {"scale": reals(2, 8), "shift": reals(3, 8), "bias": reals(4, 8) / 1000}
    check([node(kind, names, "y - - sum", domain="com.microsoft")], inputs, "y sum", weights)


def test_simplified_norm():
    nodes = [node("SimplifiedLayerNormalization", "x scale", "y factor", epsilon=0.1)]
    check(nodes, {"x": reals(0, 2, 3, 8)}, "y factor", {"scale": reals(1, 8)})


@pytest.mark.parametrize("flags", ["transA", "transB", "transBatchA transB", "transBatchB transA"])
def test_fused_matmul(flags):
    options = dict.fromkeys(flags.split(), 1)
    nodes = [node("FusedMatMul", "a b", domain="com.microsoft", alpha=0.5, **options)]
    check(nodes, {"a": reals(0, 3, 3, 3, 3), "b": reals(1, 3, 3, 3, 3)})
