"""ONNX files as they are stored: tensors, external data, functions, and every kind of damage."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_support import (
    assert_close,
    check,
    declare,
    field,
    graph_of,
    model_of,
    node,
    reals,
    run_oracle,
    run_tarsia,
)
from session import Session

from bench.libtarsia import TarsiaError

pytest_plugins = ["cli_workspace"]
pytestmark = pytest.mark.usefixtures("binary")

X = {"x": reals(0, 2, 8)}


def layer(**options):
    nodes = [node("MatMul", "x w", "p"), node("Add", "p b", "s"), node("Relu", "s")]
    return model_of(nodes, X, constants={"w": reals(1, 8, 5), "b": reals(2, 5)}, **options)


def refuses(space, model, *phrases):
    content = model if isinstance(model, bytes) else model.SerializeToString()
    space.refuses(["plan", space.write("model.onnx", content)], *phrases)


# ---- Tensors ----

TYPES = "float32 float64 float16 int8 uint8 int16 uint16 int32 uint32 int64 uint64 bool complex64"


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", TYPES.split())
def test_every_type_is_read_at_every_alignment(dtype, raw):
    values = np.random.default_rng(0).integers(-(2**62), 2**62, (3, 100))
    values = (
        values.astype(dtype) if np.dtype(dtype).kind in "iu" else (values % 7 - 3).astype(dtype)
    )
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    for padding in range(8):
        model = model_of([node("Identity", "w")], {}, producer_name="p" * (padding + 1))
        data = values.tobytes() if raw else values.ravel()
        model.graph.initializer.append(helper.make_tensor("w", code, values.shape, data, raw))
        assert_close(run_tarsia(model, []), [values], tolerance=0)


@pytest.mark.parametrize("places", [[1, 6, 14], [[0, 1], [0, 6], [1, 6]]])
def test_sparse_initializer(places):
    model = model_of([node("Add", "x w")], X)
    entries = numpy_helper.from_array(np.float32([1, 2, 3]), "w")
    indices = numpy_helper.from_array(np.int64(places))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(entries, indices, [2, 8]))
    assert_close(run_tarsia(model, X.values()), run_oracle(model, X))


def test_an_input_with_an_initializer_is_that_constant():
    model = layer()
    model.graph.input.insert(0, declare("b", reals(2, 5)))
    assert_close(run_tarsia(model, X.values()), run_oracle(model, X))


def test_outputs_that_are_inputs_constants_or_each_other(space):
    nodes = [node("Relu", "x", "a"), node("Identity", "a", "b"), node("Identity", "x", "c")]
    check(nodes, X, "a b c x w", {"w": reals(1, 3)})
    model = model_of(nodes, X, "a b c x w", {"w": reals(1, 3)})
    report = space.json("inspect", space.write("model.onnx", model.SerializeToString()))
    assert [port["name"] for port in report["outputs"]] == ["a", "b", "c", "x", "w"]
    assert report["format"] == "onnx"


def test_nodes_out_of_order():
    count = 3000
    model = model_of(
        [node("Neg", f"v{n}", f"v{n + 1}") for n in range(count)][::-1], {}, f"v{count}"
    )
    model.graph.input.append(declare("v0", X["x"]))
    assert_close(run_tarsia(model, X.values()), [X["x"]], tolerance=0)


def test_a_fixed_axis_cannot_be_resized():
    with pytest.raises(TarsiaError, match="expected the shape 2x8, found 3x8"):
        run_tarsia(layer(), [reals(0, 3, 8)])


def test_symbolic_axes_are_resized_in_a_session(space):
    model = layer(symbolic=True)
    assert (
        space.json("inspect", space.write("m.onnx", model.SerializeToString()))["unsupported"] == []
    )
    with pytest.raises(TarsiaError, match=r"inner dimension.*'x' is 1x1 until it is given a shape"):
        Session(model.SerializeToString())
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 8
    session = Session(model.SerializeToString())
    for rows in 7, 1, 30:
        session.resize((rows, 8))
        inputs = {"x": reals(rows, rows, 8)}
        assert_close(session.run(inputs["x"]), run_oracle(model, inputs))


# ---- External data ----


def save_external(space, **entries):
    """With `entries` in place of the first tensor's."""
    model = layer()
    (space.folder / "model" / "data").mkdir(parents=True)
    path = space.folder / "model" / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data/w.bin", size_threshold=0)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    path.write_bytes(model.SerializeToString())
    return ["run", "model/m.onnx", "-i", space.write("x.npy", X["x"])]


def test_external_data(space, tarsia):
    arguments = save_external(space)
    assert_close(space.outputs(*arguments[1:]), run_oracle(layer(), X))
    tarsia("run", "m.onnx", "-i", "../x.npy", cwd=space.folder / "model")


def test_a_weight_cache_follows_external_data(space):
    arguments = [*save_external(space)[1:], "--weight-cache", "weights"]
    assert space.outputs(*arguments)[0].any()
    data = space.folder / "model" / "data" / "w.bin"
    data.write_bytes(bytes(data.stat().st_size))
    assert not space.outputs(*arguments)[0].any()


@pytest.mark.parametrize(
    ("entries", "phrase"),
    [
        ({"location": "gone.bin"}, "'gone.bin': cannot open"),
        ({"location": "../x.npy"}, "within the model's folder"),
        ({"location": "data/../../x.npy"}, "within the model's folder"),
        ({"location": "data/w.bin\0"}, "within the model's folder"),
        ({"location": ""}, "within the model's folder"),
        ({"location": "data"}, "'data'"),
        ({"offset": "100"}, "expected 160 bytes at offset 100, found a file of 180"),
        ({"offset": "9" * 30}, "found a file of 180"),
        ({"offset": "-4"}, "expected a number as the offset"),
        ({"length": "16"}, "expected 160 bytes of data for float32 8x5, found 16"),
    ],
)
def test_bad_external_data(space, entries, phrase):
    space.refuses(save_external(space, **entries), "initializer 'w'", phrase)


def test_external_data_is_not_reached_by_an_absolute_path(space):
    arguments = save_external(space, location=str(space.folder / "model" / "data" / "w.bin"))
    space.refuses(arguments, "within the model's folder")


def test_external_data_is_not_reached_through_a_link(space):
    arguments = save_external(space)
    (space.folder / "model" / "data").rename(space.folder / "outside")
    (space.folder / "model" / "data").symlink_to("../outside")
    space.refuses(arguments, "'data/w.bin'", "link")


def test_external_data_needs_a_path(space):
    save_external(space)
    with pytest.raises(TarsiaError, match="opened by its path"):
        Session(space.folder / "model" / "m.onnx")


# ---- Functions ----


def function(name, inputs, outputs, nodes, opset=21, **options):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_function(
        "local", name, inputs.split(), outputs.split(), nodes, opsets, **options
    )


def referring(item, name, target, kind=onnx.AttributeProto.FLOAT):
    item.attribute.append(onnx.AttributeProto(name=name, ref_attr_name=target, type=kind))
    return item


def test_functions_with_attributes_defaults_and_absent_inputs():
    leak = referring(node("LeakyRelu", "a", "t"), "alpha", "slope")
    inner = function(
        "Inner", "a high", "b", [leak, node("Clip", "t - high", "b")],
        attribute_protos=[helper.make_attribute("slope", 0.25)],
    )  # fmt: skip
    passing = referring(node("Inner", "a", "t", domain="local"), "slope", "given")
    outer = function("Outer", "a", "t u", [passing, node("Neg", "t", "u")], attributes=["given"])
    nodes = [
        node("Inner", "x top", "p", domain="local"),
        node("Outer", "x", "q r", domain="local", given=0.5),
    ]
    check(nodes, X, "p q r", {"top": np.float32(0.3)}, functions=[inner, outer])


def test_overloads_of_a_function():
    bodies = {"one": node("Neg", "a", "b"), "two": node("Abs", "a", "b")}
    functions = [function("F", "a", "b", [body], overload=key) for key, body in bodies.items()]
    nodes = [node("F", "x", key, domain="local", overload=key) for key in bodies]
    model = model_of(nodes, X, "one two", functions=functions)
    assert_close(run_tarsia(model, X.values()), [-X["x"], abs(X["x"])])


def test_a_recursive_function(space):
    itself = function("F", "a", "b", [node("F", "a", "b", domain="local")])
    refuses(space, model_of([node("F", "x", domain="local")], X, functions=[itself]), "a recursion")


def test_functions_that_unfold_without_end(space):
    def level(number):
        name, domain = (f"F{number - 1}", "local") if number else ("Neg", "")
        calls = [node(name, f"v{n}", f"v{n + 1}", domain=domain) for n in range(20)]
        return function(f"F{number}", "v0", "v20", calls)

    model = model_of([node("F11", "x", domain="local")], X, functions=map(level, range(12)))
    refuses(space, model, "in proportion to its file")


def test_external_data_counts_once_however_often_it_is_read(space):
    tensor = TensorProto(
        data_type=TensorProto.UINT8, dims=[4000], data_location=TensorProto.EXTERNAL
    )
    tensor.external_data.add(key="location", value="w.bin")
    space.write("w.bin", bytes(4000))
    functions = [function("F0", "a", "b", [node("Constant", "", "b", value=tensor)])]
    for number in range(1, 15):
        calls = [node(f"F{number - 1}", "a", output, domain="local") for output in "bcdefg"]
        functions.append(function(f"F{number}", "a", "b", calls))
    model = model_of([node("F14", "x", domain="local")], X, functions=functions)
    refuses(space, model, "in proportion to its file")


def test_a_constant_that_is_split_into_countless_empty_parts(space):
    count = 20000
    constants = {"empty": np.zeros(0, np.float32), "sizes": np.zeros(count, np.int64)}
    nodes = [node("Split", "empty sizes", "y" + " -" * (count - 1))]
    refuses(space, model_of(nodes, X, constants=constants), "in proportion to its file")


# ---- Refusals ----


def test_every_unknown_operator_is_listed_at_once(space):
    nodes = [
        node("Blur", "x", "a", domain="org.example"),
        node("Conv", "a w", "b"),
        node("Sharpen", "b", "c"),
        node("Relu", "c", "d", mystery=1),
        node("Flatten", "d"),
    ]
    model = model_of(nodes, {"x": reals(0, 1, 2, 4, 4)}, constants={"w": reals(1, 3, 2, 1, 1)})
    refuses(space, model, "org.example:Blur", "Sharpen", "does not have this operator")
    listed = str(space.json("inspect", "model.onnx")["unsupported"])
    assert "Blur" in listed
    assert "Sharpen" in listed
    assert "Conv" not in listed


def test_an_unknown_operator_that_no_output_needs():
    model = model_of([node("Blur", "x", "a"), node("Neg", "x")], X)
    assert_close(run_tarsia(model, X.values()), [-X["x"]])


def test_an_unknown_attribute(space):
    refuses(space, model_of([node("Relu", "x", leak=0.5)], X), "Relu", "found 'leak'")


@pytest.mark.parametrize("opset", [0, 6, onnx.defs.onnx_opset_version() + 1, -1, 2**40])
def test_an_unknown_opset(space, opset):
    refuses(
        space,
        layer(opset=opset),
        f"opset from 7 to {onnx.defs.onnx_opset_version()}, found {opset}",
    )


def test_a_type_that_we_lack_is_noticed_within_a_function(space):
    inner = function("F", "a s z", "b", [node("QuantizeLinear", "a s z", "b")])
    nodes = [node("F", "x scale zero", domain="local")]
    model = model_of(nodes, X, constants={"scale": np.float32(0.1)}, functions=[inner])
    model.graph.initializer.append(helper.make_tensor("zero", TensorProto.INT4, [], [0]))
    refuses(space, model, "QuantizeLinear", "found int4")


def test_a_type_that_we_lack(space):
    model = model_of([node("Cast", "x", to=TensorProto.FLOAT)], X)
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.FLOAT8E5M2
    refuses(space, model, "Cast", "found float8e5m2 in 'x'")


@pytest.mark.parametrize(
    ("nodes", "phrase"),
    [
        ([node("Add", "x z")], "expected 'z' to be an input, an initializer"),
        ([node("Neg", "x", "a")], "expected 'y' to be"),
        ([node("Add", "x a"), node("Neg", "y", "a")], "a cycle"),
        ([node("Neg", "x"), node("Abs", "x")], "one definition of 'y'"),
        ([node("Add", "x")], "Add node with the output 'y': expected input 1"),
        ([node("Neg", "x x", name="twice")], "Neg node 'twice': expected at most 1 inputs"),
        ([node("LeakyRelu", "x", alpha="big")], "expected a float as the attribute 'alpha'"),
        ([node("MatMul", "x x")], "found 2x8 and 2x8"),
        ([node("Softmax", "x", axis=2)], "an axis of a tensor of rank 2, found 2"),
    ],
)
def test_an_invalid_graph(space, nodes, phrase):
    refuses(space, model_of(nodes, X), phrase)


def test_a_tensor_that_claims_more_than_it_has(space):
    model = layer()
    model.graph.initializer[0].dims[0] = 2**28
    refuses(space, model, "initializer 'w'", "found 160")
    model.graph.initializer[0].dims[0] = -1
    refuses(space, model, "initializer 'w'", "found -1 on axis 0")


def test_deep_nesting(space):
    graph = b""
    for _ in range(5000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    refuses(space, b"\x08\x08" + field(7, graph), "graphs nested at most 16 deep")


def test_nesting_up_to_the_limit():
    body = [node("Neg", "x", "v0")]
    for depth in range(15):
        other = graph_of([node("Abs", "x", "other")], outputs="other")
        branch = graph_of(body, outputs=f"v{depth}")
        body = [node("If", "c", f"v{depth + 1}", then_branch=branch, else_branch=other)]
    inputs = {**X, "c": np.array(True)}
    assert_close(run_tarsia(model_of(body, inputs, "v15"), inputs.values()), [-X["x"]])


@pytest.mark.parametrize(
    ("tail", "phrase"),
    [
        (b"\x12\x07pytorch", "one graph, found 0"),
        (b"\x3a\x7f\x0a", "as in a truncated file at byte 2"),
        (field(7, b"\x0b"), "ONNX graph, found an unknown wire type at byte 4"),
        (field(7, b"\x08\x01"), "ONNX graph, found a field of the wrong form"),
        (field(7, field(1, b"\x00\x00")), "ONNX node, found no valid field number"),
        (field(7, b"") + b"\x28" + b"\xff" * 11, "a number that is cut short or too long"),
    ],
)
def test_malformed_protobuf(space, tail, phrase):
    refuses(space, b"\x08\x08" + tail, phrase)


def test_every_truncation_is_refused():
    content = layer().SerializeToString()
    for size in range(len(content)):
        with pytest.raises(TarsiaError):
            Session(content[:size])
