"""`run --dump` and `compare`."""

import json
import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from cli_support import echo_model, tensor, typos
from model_builder import Node, Tensor, build_model, constant, variable
from onnx_support import model_of, node, reals, run_oracle

pytest_plugins = ["cli_workspace"]

X = reals(0, 1, 3, 6, 5)
WEIGHTS = [reals(1, 4, 3, 3, 3), reals(2, 4, 4, 3, 3), reals(3, 2, 4, 3, 3)]


def onnx_network(weights=WEIGHTS, outputs="y", symbolic=False):
    """Three convolutions in NCHW, each with a ReLU after it."""
    nodes = []
    for layer, (source, result) in enumerate([("x", "../r 0"), ("../r 0", "r1"), ("r1", "y")]):
        nodes += [node("Conv", f"x w{layer}", f"c{layer}", pads=[1] * 4), node("Relu", f"c{layer}")]
        nodes[-2].input[0], nodes[-1].output[0] = source, result
    constants = {f"w{layer}": values for layer, values in enumerate(weights)}
    return model_of(nodes, {"x": X}, outputs, constants, symbolic=symbolic)


def tflite_network(weights=WEIGHTS):
    """The same in NHWC, with fused ReLUs and other names."""
    nodes, source = [], variable(X.transpose(0, 2, 3, 1))
    for values in weights:
        operands = [values.transpose(0, 2, 3, 1).copy(), np.zeros(len(values), np.float32)]
        options = {"strideW": 1, "strideH": 1, "padding": 0, "fusedActivationFunction": 1}
        nodes.append(
            Node("CONV_2D", [source, *map(constant, operands)], Tensor(np.float32), options)
        )
        source = nodes[-1].output
    return build_model(nodes)


def changed(layer, factor=1.1):
    return [values * np.float32(factor if n == layer else 1) for n, values in enumerate(WEIGHTS)]


def error(expected, found):
    return np.linalg.norm(np.float64(found) - expected) / np.linalg.norm(expected)


def read_dump(folder):
    entries = json.loads((folder / "index.json").read_text())["tensors"]
    return {
        entry["name"]: {**entry, "values": np.load(folder / entry["file"])} for entry in entries
    }


def litert_tensors(model, value):
    """Every tensor of a run, by name."""
    litert = Interpreter(
        str(model),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    litert.allocate_tensors()
    litert.set_tensor(litert.get_input_details()[0]["index"], value)
    litert.invoke()
    return {
        item["name"]: (litert.get_tensor(item["index"]), *item["quantization"])
        for item in litert.get_tensor_details()
        if item["name"]
    }


@pytest.fixture
def files(space):
    space.write("a.onnx", onnx_network().SerializeToString())
    space.write("x.npy", X)
    return space


@pytest.fixture
def vww(corpus):
    """The float model, the int8 one, and the option for a photo."""
    folder = corpus / "models" / "mlperf-tiny"
    photo = corpus / "inputs" / "coral" / "grace_hopper.bmp"
    return folder / "vww_96_float.tflite", folder / "vww_96_int8.tflite", f"--input={photo}"


def test_a_dump_has_safe_files_and_true_values(files):
    files.call("run", "a.onnx", "-i", "x.npy", "--dump", "d")
    dump = read_dump(files.folder / "d")
    assert all(re.fullmatch(r"\d{4}_\w*\.npy", entry["file"]) for entry in dump.values())
    assert [dump[name]["operator"] for name in ("x", "../r 0", "y")] == ["input", "relu", "relu"]
    names = "c0 c1 r1 c2 y"
    expected = run_oracle(onnx_network(outputs=names), {"x": X})
    for name, values in zip(names.split(), expected, strict=True):
        np.testing.assert_allclose(dump[name]["values"], values, atol=1e-4, rtol=1e-4)


def test_a_quantised_dump_and_the_figures_agree_with_litert(space, vww):
    exact, rounded, photo = vww
    space.call("run", rounded, photo, "--dump", "d", "--backend", "reference")
    dump = read_dump(space.folder / "d")
    pixels = dump["input_1_int8"]["values"]
    theirs = litert_tensors(rounded, pixels)
    floats = litert_tensors(exact, (np.float32(pixels) + 128) / 255)
    layers = space.json("compare", exact, rounded, photo, "--backend", "reference")["layers"]
    assert len(layers) == len(dump) == 32
    for layer in layers:
        entry, (values, scale, zero) = dump[layer["name"]], theirs[layer["name"]]
        assert entry["quantization"]["scales"] == pytest.approx([scale])
        np.testing.assert_array_equal(entry["values"], values, strict=True)
        real = (np.float64(entry["values"]) - zero) * scale
        expected = error(floats[layer["a_name"]][0], real)
        assert layer["accumulated_error"] == pytest.approx(expected, abs=1e-4)
        saturated = np.isin(entry["values"], [-128, 127]) & (real != 0)
        assert layer["saturated"] == pytest.approx(saturated.mean())


@pytest.mark.parametrize(("kind", "factor"), [("weights", 3), ("output", 3), ("output", 0.25)])
def test_a_spoiled_scale_is_named(space, vww, kind, factor):
    exact, rounded, photo = vww
    for layer in 0, 7, 14, 26, *((29,) if kind == "weights" else (27, 28)):
        content = bytearray(rounded.read_bytes())
        graph = schema.Model.GetRootAs(content).Subgraphs(0)
        operator = graph.Operators(layer)
        spoiled = operator.Inputs(1) if kind == "weights" else operator.Outputs(0)
        graph.Tensors(spoiled).Quantization().ScaleAsNumpy()[:] *= np.float32(factor)
        model = space.model(bytes(content))
        assert space.json("compare", exact, model, photo)["first_wrong"]["node"] == layer
        text = space.call("compare", model, exact, photo).stdout
        assert f"The first layer that goes wrong is node {layer}, " in text


@pytest.mark.parametrize("photo", ["grace_hopper.bmp", "owl.jpg", "parrot.jpg", "cat_720p.jpg"])
@pytest.mark.parametrize(
    "names", ["vww_96_float vww_96_int8", "pretrainedResnet_quant pretrainedResnet", "vww_96_int8"]
)
def test_sound_models_pass(space, corpus, names, photo):
    models = [corpus / "models" / "mlperf-tiny" / f"{name}.tflite" for name in names.split()]
    report = space.json("compare", *models, "-i", corpus / "inputs" / "coral" / photo)
    assert report["first_wrong"] is None
    assert all(layer["own_error"] is not None for layer in report["layers"][1:])
    assert report["a"]["backend"] == ("reference" if len(models) == 1 else "cpu")


def test_two_exports_of_one_recurrent_model_agree(space, corpus):
    models = [corpus / "models" / "dtln" / f"model_1.{kind}" for kind in ("onnx", "tflite")]
    inputs = ["-i", space.write("x.npy", abs(reals(0, 1, 1, 257))), "-i", "0.1"]
    for pair in models, models[::-1]:
        report = space.json("compare", *pair, *inputs)
        assert report["first_wrong"] is None
        assert len(report["layers"]) > 10


@pytest.mark.parametrize("wrong", [None, 0, 1, 2])
def test_layouts_and_fused_activations_pair(files, wrong):
    model = files.model(tflite_network(changed(wrong)))
    report = files.json("compare", "a.onnx", model, "-i", "x.npy")
    assert [layer["a_name"] for layer in report["layers"]] == ["x", "../r 0", "r1", "y"]
    own = [layer["own_error"] for layer in report["layers"][1:]]
    assert own == pytest.approx([0.1 * (layer == wrong) for layer in range(3)], abs=1e-5)
    assert report["layers"][-1]["accumulated_error"] == pytest.approx(max(own), abs=1e-5)
    assert (report["first_wrong"] or {}).get("node") == wrong
    turned = files.json("compare", model, "a.onnx", "-i", "x.npy")
    assert (turned["first_wrong"] or {}).get("a_node") == wrong
    lenient = files.json("compare", "a.onnx", model, "-i", "x.npy", "--tolerance", 0.15)
    assert lenient["first_wrong"] is None


def test_exporters_may_compute_sizes_differently(files):
    for name, factor, activation in ("p", 2, "Relu"), ("q", 7, "Clip"):
        nodes = [node("Shape", "x", f"{name}0"), node("Mul", f"{name}0 k", f"{name}1")]
        nodes += [node("Div", f"{name}1 k", f"{name}2"), node("Reshape", f"x {name}2", name)]
        nodes += [node(activation, name if activation == "Relu" else f"{name} zero")]
        constants = {"k": np.int64(factor), "zero": np.float32(0)}
        model = model_of(nodes, {"x": X}, constants=constants, symbolic=True)
        files.write(f"{name}.onnx", model.SerializeToString())
    report = files.json("compare", "p.onnx", "q.onnx", "-i", "x.npy")
    assert report["first_wrong"] is None
    assert all(layer["accumulated_error"] == 0 for layer in report["layers"])


def test_a_symbolic_input_takes_the_other_models_shape(files):
    model = onnx_network()
    for axis in 2, 3:
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"side{axis}"
    files.write("b.onnx", model.SerializeToString())
    nhwc = files.write("nhwc.npy", X.transpose(0, 2, 3, 1).copy())
    report = files.json("compare", "b.onnx", files.model(tflite_network()), "-i", nhwc)
    assert (len(report["layers"]), report["first_wrong"]) == (4, None)


@pytest.mark.parametrize("words", ["d b.onnx", "b.onnx d", "d b.onnx -i x.npy", "d e"])
def test_a_dump_stands_for_its_model(files, words):
    files.write("b.onnx", onnx_network(changed(1)).SerializeToString())
    files.call("run", "a.onnx", "-i", "x.npy", "--dump", "d")
    files.call("run", "b.onnx", "-i", "x.npy", "--dump", "e")
    report = files.json("compare", *words.split())
    assert [layer["name"] for layer in report["layers"] if layer["fault"]] == ["c1/conv_2d"]


def test_another_runtimes_dump(files):
    names = ["c0", "r1", "y"]
    theirs = run_oracle(onnx_network(changed(1), " ".join(names)), {"x": X})
    (files.folder / "d").mkdir()
    for name, values in zip(names, theirs, strict=True):
        files.write(f"d/{name}.npy", values)
    entries = [{"file": f"{name}.npy", "name": name} for name in names]
    files.write("d/index.json", json.dumps({"tensors": entries}))
    report = files.json("compare", "d", "a.onnx", "-i", "x.npy")
    assert [layer["name"] for layer in report["layers"]] == names
    assert report["first_wrong"]["name"] == "r1"
    files.refuses(["compare", "d", "a.onnx"], "found none for 'x'")


def test_nan_on_one_side_is_wrong_and_on_both_is_not(files):
    weights = changed(None)
    weights[2][0, 0, 0, 0] = np.nan
    files.write("b.onnx", onnx_network(weights).SerializeToString())
    wrong = files.json("compare", "a.onnx", "b.onnx", "-i", "x.npy")["first_wrong"]
    assert wrong["name"] == "c2/conv_2d"
    assert files.json("compare", "b.onnx", "b.onnx", "-i", "x.npy")["first_wrong"] is None


def test_refusals(files):
    files.refuses(["compare", "a.onnx"], "give each with -i")
    files.refuses(["compare", "a.onnx", "missing", "-i", "x.npy"], "missing")
    files.refuses(["compare", "a.onnx", "-i", "x.npy", "--shape", "z=1"], "found 'z=1'")
    other = files.model(echo_model(tensor(np.float32, [7])))
    files.refuses(["compare", "a.onnx", other, "-i", "x.npy"], "1x3x6x5", "found 7")
    files.refuses(["run", "a.onnx", "-i", "x.npy", "--dump", "x.npy"], "cannot make the folder")
    files.refuses(["run", "a.onnx", "-i", ".", "--dump", "d"], "--dump")


def test_a_damaged_index(space):
    model = space.model(echo_model(tensor(np.int8, [2, 3], scale=0.5)))
    space.call("run", model, "-i", "1", "--dump", "d")
    text = (space.folder / "d" / "index.json").read_text()
    assert space.survives("compare", "d", model)
    for damaged in typos(text, 60):
        space.write("d/index.json", damaged)
        space.survives("compare", "d", model)
    space.write("d/index.json", text.replace("0000_x.npy", "../x.npy"))
    space.refuses(["compare", "d", model], "in the dump's folder")
    space.write("d/index.json", text.replace("[0.5]", "[0.5, 1, 2]").replace("[0]", "[0, 0, 0]"))
    space.refuses(["compare", "d", model], "for each index of the axis")


def test_two_dumps_say_that_they_use_no_input(space):
    model = space.model(echo_model(tensor(np.float32, [4])))
    values = space.write("x.npy", np.ones(4, np.float32))
    space.call("run", model, "-i", values, "--dump", "saved")
    assert space.json("compare", "saved", "saved")["notes"] == []
    (note,) = space.json("compare", "saved", "saved", "-i", values)["notes"]
    assert "-i is not used" in note
