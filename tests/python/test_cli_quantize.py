"""The samples, files and reports of `tarsia quantize`."""

import copy
import struct
import zipfile
import zlib

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from cli_support import editable, metadata_bytes, signature, with_metadata
from model_builder import build_model, indices
from PIL import Image
from quantize_support import Network, data_options, litert_runs, quantize, relative_error

pytest_plugins = ["cli_workspace"]

QUANTIZE = ("quantize", "model.tflite")
CALIBRATE = (*QUANTIZE, "--data", "input_0.npy")


def classifier(batch=1):
    net = Network()
    flat = net.add("RESHAPE", net.input(batch, 4, 4, 3), indices([batch, 48]))
    net.dense(net.add("RELU", net.dense(flat, 48, 16)), 16, 3)
    return net


@pytest.fixture
def net(space):
    """A classifier, whose model and samples have been written."""
    made = classifier()
    space.model(build_model(made.nodes))
    data_options(space, made.data)
    return made


def input_range(report):
    encoding = report["inputs"][0]["quantization"]
    return (np.array([-128, 127]) - encoding["zero_points"][0]) * encoding["scales"][0]


# ---- Reports ----


@pytest.mark.parametrize("is_one_hot", [False, True])
@pytest.mark.parametrize("batch", [1, 4])
def test_the_report_agrees_with_litert(space, is_one_hot, batch):
    net = classifier(batch)
    samples = net.random.uniform(-1, 1, (200, 4, 4, 3)).astype("float32")
    classes = net.random.integers(3, size=200)
    space.write("x.npy", samples)
    space.write("y.npy", np.eye(3)[classes] if is_one_hot else classes)
    outcome = quantize(space, net, "--validation-data", "x.npy", "--validation-targets", "y.npy")
    report, batches = outcome.report, [samples.reshape(-1, batch, 4, 4, 3)]
    exact = litert_runs(outcome.original, batches)[0].reshape(200, 3)
    rounded = litert_runs(outcome.content, batches)[0].reshape(200, 3)

    sizes = report["float_bytes"], report["quantized_bytes"]
    assert sizes == (len(outcome.original), len(outcome.content))
    assert (report["calibration_runs"], report["compared_samples"]) == (12, 200)
    assert (report["quantized_nodes"], report["conversions"]) == (4, 2)
    assert report["float_accuracy"] == np.mean(exact.argmax(1) == classes)
    accuracy = np.mean(rounded.argmax(1) == classes)
    assert report["quantized_accuracy"] == pytest.approx(accuracy, abs=0.006)
    (output,) = report["outputs"]
    assert output["max_error"] == pytest.approx(np.abs(rounded - exact).max(), rel=0.02)
    assert output["rms_error"] == pytest.approx(np.sqrt(np.mean((rounded - exact) ** 2)), rel=0.02)
    assert output["relative_error"] == pytest.approx(relative_error(rounded, exact), rel=0.02)
    agreement = np.mean(rounded.argmax(1) == exact.argmax(1))
    assert output["top_agreement"] == pytest.approx(agreement, abs=0.006)


@pytest.mark.usefixtures("net")
def test_the_text_names_the_float_nodes(space):
    text = space.call(*CALIBRATE, "-o", "small.tflite", "--keep-float", "0-1").stdout
    assert "2 quantised, 2 left float" in text
    assert "fully_connected (node 1): it is among the nodes to keep" in text
    assert "on 12 calibration samples" in text


def test_samples_that_are_few_or_untypical_are_noted(space, net):
    space.write("large.npy", net.data[0] * 50)
    words = ["--samples", 2, "--validation-data", "large.npy", "-o", "small.tflite"]
    notes = " ".join(space.json(*CALIBRATE, *words)["notes"])
    assert "so few samples" in notes
    assert "far from the float model's" in notes


# ---- Samples ----


def test_a_limit_picks_from_the_whole_file(space, net):
    ramp = np.linspace(0, 1, 1000, dtype="float32").reshape(-1, 1, 1, 1)
    space.write("input_0.npy", ramp * np.ones(net.data[0].shape[2:], "float32"))
    report = space.json(*CALIBRATE, "--samples", 50, "--input-type", "int8", "-o", "small.tflite")
    assert report["calibration_runs"] == 50
    assert input_range(report)[1] > 0.8
    assert report["outputs"][0]["type"] == "float32"


@pytest.mark.usefixtures("net")
def test_a_folder_may_hold_loose_images_or_classes(space):
    for name, level in [("photos/a/0.png", 20), ("photos/b/0.png", 120), ("photos/b/1.png", 220)]:
        (space.folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 7), (level,) * 3).save(space.folder / name)
    words = [*QUANTIZE, "--mean", 100, "--std", 40, "--input-type", "int8", "-o", "small.tflite"]
    report = space.json(*words, "--data", "photos/b")
    assert input_range(report) == pytest.approx([0, 3], abs=0.02)
    assert report["float_accuracy"] is None

    labels = space.write("labels.txt", "b\nc\na\n")
    report = space.json(*words, "--data", "photos", "--labels", labels)
    assert input_range(report) == pytest.approx([-2, 3], abs=0.02)
    samples = np.float32([-2, 0.5, 3]).reshape(3, 1, 1, 1, 1) * np.ones((1, 4, 4, 3), "float32")
    (scores,) = litert_runs((space.folder / "model.tflite").read_bytes(), [samples])
    assert report["float_accuracy"] == pytest.approx(np.mean(scores.argmax(2).ravel() == [2, 0, 0]))
    space.refuses([*words, "--data", "photos/b", "--labels", labels], "in a sub-folder")


def test_state_is_carried_or_reset(space, corpus):
    path = corpus / "models/tflite-micro/trained_lstm.tflite"
    sample = np.random.default_rng(0).uniform(0, 1, (1, 28, 28)).astype("float32")

    def ranges(count, *options):
        samples = data_options(space, [sample.repeat(count, axis=0)])
        space.call("quantize", path, *samples, "--save-ranges", "ranges", *options)
        return (space.folder / "ranges").read_bytes()[32:-4]

    assert ranges(3, "--reset-state") == ranges(1) != ranges(3)


# ---- Files ----


def test_metadata_and_signatures_survive(space, net):
    model = editable(net.nodes)
    graph = model.subgraphs[0]
    names = {"image": graph.inputs[0]}, {"scores": graph.outputs[0]}
    model.signatureDefs = [signature("classify", 0, *names)]
    metadata = metadata_bytes([1], [2])
    outcome = quantize(space, net, model=with_metadata(model, metadata, "a\nb\nc\n"))
    (entry,) = outcome.model.metadata
    assert outcome.model.buffers[entry.buffer].data.tobytes() == metadata
    assert zipfile.ZipFile(space.folder / "small.tflite").read("labels.txt") == b"a\nb\nc\n"
    runner = Interpreter(model_content=outcome.content).get_signature_runner("classify")
    (expected,) = litert_runs(outcome.original, net.data)
    assert relative_error(runner(image=net.data[0][0])["scores"], expected[0]) < 0.05


def test_signatures_are_calibrated_in_turn(space, net):
    model = editable(net.nodes)
    model.subgraphs.append(copy.deepcopy(model.subgraphs[0]))
    ports = {"x": model.subgraphs[0].inputs[0]}, {"y": model.subgraphs[0].outputs[0]}
    model.signatureDefs = [signature("first", 0, *ports), signature("second", 1, *ports)]
    partly = quantize(space, net, "--signature", "second", "--save-ranges", "ranges", model=model)
    assert {node["subgraph"] for node in partly.report["float_nodes"]} == {0}
    outcome = quantize(space, net, "--ranges", "ranges", model=model)
    assert (outcome.float_nodes, outcome.report["calibration_runs"]) == ({}, 24)
    assert len(outcome.content) < len(partly.content)
    (expected,) = litert_runs(outcome.original, net.data)
    for name in "first", "second":
        runner = Interpreter(model_content=outcome.content).get_signature_runner(name)
        assert relative_error(runner(x=net.data[0][0])["y"], expected[0]) < 0.05


def test_saved_ranges_give_the_same_model(space, net):
    (samples,) = net.data
    whole = quantize(space, net)
    space.write("input_0.npy", samples[:5])
    space.call(*CALIBRATE, "--save-ranges", "ranges")
    space.write("input_0.npy", samples[5:])
    space.call(*CALIBRATE, "--ranges", "ranges", "--save-ranges", "ranges")
    space.call(*QUANTIZE, "--ranges", "ranges", "-o", "again.tflite")
    assert (space.folder / "again.tflite").read_bytes() == whole.content

    content = (space.folder / "ranges").read_bytes()
    header = b"TARSRNGS", 1, zlib.crc32(whole.original), len(whole.original), len(samples)
    assert content[:32] == struct.pack("<8sIIQQ", *header)
    assert content[32:40] == struct.pack("<ff", samples.min(), samples.max())
    assert content[-4:] == struct.pack("<I", zlib.crc32(content[:-4]))


def test_ranges_that_are_damaged_newer_or_foreign_are_refused(space, net):
    space.call(*CALIBRATE, "--save-ranges", "ranges")
    good = (space.folder / "ranges").read_bytes()
    words = [*QUANTIZE, "--ranges", "ranges", "-o", "small.tflite"]
    for content, phrase in [
        (b"", "expected a file of ranges"),
        (good[:-8], "damaged"),
        (good[:40] + bytes([good[40] ^ 1]) + good[41:], "damaged"),
        (good[:8] + b"\2" + good[9:], "found version 2"),
    ]:
        space.refuses([*words[:3], space.write("bad", content), *words[4:]], "bad: ", phrase)
    net.nodes[1].inputs[1].values[0, 0] += 1
    space.model(build_model(net.nodes))
    space.refuses(words, "found those of another")


# ---- Refusals ----


@pytest.mark.usefixtures("net")
@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (["--data", "input_0.npy"], "expected -o"),
        (["-o", "a"], "expected --data"),
        (["-o", "a", "--data", "input_0.npy", "--io-type", "int16"], "cannot have int16 inputs"),
        (["-o", "a", "--type", "weights-int8", "--output-type", "int8"], "int8 outputs"),
        (["-o", "a", "--type", "weights-int8", "--ranges", "b"], "uses no ranges"),
        (["-o", "a", "--ranges", "b", "--targets", "c"], "expected --data with --targets"),
        (["-o", "a", "--data", "input_0.npy", "--type", "int4"], "found 'int4'"),
        (["-o", "a", "--data", "input_0.npy", "--samples", "0"], "--samples"),
    ],
)
def test_wrong_usage(space, words, phrase):
    space.refuses([*QUANTIZE, *words], phrase, status=2)


def test_bad_requests_write_nothing(space, net):
    (samples,) = net.data
    broken = samples.copy()
    broken[7, 0, 1, 1, 1] = np.nan
    for words, *phrases in [
        (["--data", space.write("nan.npy", broken)], "nan.npy: sample 7", "found nan"),
        (["--data", space.write("odd.npy", samples[..., :2])], "wrong shape"),
        (["--data", space.write("none.npy", samples[:0])], "none.npy"),
        (["--data", "input_0.npy", "--keep-float", "4"], "expected a node below 4"),
        (["--data", "input_0.npy", "--keep-float", "0-3"], "nothing to quantise", "to keep"),
        (["--data", "input_0.npy", "--targets", space.write("y.npy", np.full(12, 3))], "0 to 2"),
        (["--data", "input_0.npy", "--targets", "odd.npy"], "expected class numbers"),
        (["--data", "input_0.npy", "--save-ranges", "small.tflite"], "the file of ranges"),
        (["--data", "input_0.npy", "--save-ranges", "input_0.npy"], "being read"),
    ]:
        space.refuses([*QUANTIZE, *words, "-o", "small.tflite"], *phrases)
        assert not (space.folder / "small.tflite").exists()


@pytest.mark.parametrize("kind", ["int8", "weights-int8"])
def test_a_quantised_model_is_refused(space, net, kind):
    outcome = quantize(space, net)
    assert outcome.model.subgraphs[0].tensors[0].type == schema.TensorType.FLOAT32
    space.model(outcome.content)
    space.refuses([*CALIBRATE, "--type", kind, "-o", "twice.tflite"], "quantised already")
