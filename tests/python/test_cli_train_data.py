"""The arrays that `tarsia train` reads: their formats, types and faults."""

import gzip
import os

import numpy as np
import pytest
from cli_support import editable, mutants, npy
from model_builder import Encoding, Node, constant, variable
from PIL import Image
from train_support import Network, Recipe, command, floats, forward, idx, result, samples

pytest_plugins = ["cli_workspace"]

NETWORK = Network((4, 5, 1))
X, Y = samples(network=NETWORK)
PIXELS = np.random.default_rng(0).integers(256, size=(10, 4, 5), dtype=np.uint8)
STEPS = ["--no-shuffle", "--batch-size", "4"]


def words_for(space, x, y, *options, network=NETWORK):
    return command(space, x, y, *STEPS, *options, model=network.model())


def assert_trains_as(report, x, y=Y, network=NETWORK):
    losses = Recipe(batch=4).train(network, x, y)[0]
    np.testing.assert_allclose(report["step_losses"], losses, rtol=1e-4)


@pytest.mark.parametrize(
    "content",
    [
        X[..., 0],
        X[:, None],
        X.astype(np.float64),
        X.astype(">f4"),
        np.asfortranarray(X),
        np.asfortranarray(X.astype(">f8")),
        idx(X),
        idx(X.astype(np.float64)),
        gzip.compress(idx(X)),
        gzip.compress(npy(X)),
    ],
    ids=lambda _: "",
)
def test_every_form_of_the_samples_trains_alike(space, content):
    assert_trains_as(space.json(*words_for(space, content, Y)), X)


@pytest.mark.parametrize("dtype", [np.float16, np.int16, np.int64, np.bool_])
def test_other_types_are_taken_by_value(space, dtype):
    x = (3 * X).astype(dtype)
    assert_trains_as(space.json(*words_for(space, x, Y)), x.astype(np.float64))


@pytest.mark.parametrize(
    "content",
    [
        *(Y.astype(code) for code in ["i1", "u1", ">i2", "u4", "i8", "u8", "f4"]),
        Y[:, None],
        idx(np.uint8(Y)),
    ],
    ids=lambda _: "",
)
def test_class_numbers_may_have_any_type(space, content):
    assert_trains_as(space.json(*words_for(space, X, content)), X)


def test_samples_may_come_from_a_pipe(space):
    reader, writer = os.pipe()
    os.write(writer, npy(X))
    os.close(writer)
    words = [word.replace("x.npy", "/dev/stdin") for word in words_for(space, X, Y)]
    piped = space.call(*words, stdin=reader).stdout
    os.close(reader)
    assert f"loss {space.json(*words_for(space, X, Y))['epochs'][0]['loss']:#.4g}" in piped


@pytest.mark.parametrize(
    ("options", "mean", "deviation"),
    [([], 0, 255), (["--mean", "100", "--std", "50"], 100, 50), (["--std", "64"], 0, 64)],
)
def test_bytes_are_pixels_and_the_export_says_so(space, options, mean, deviation):
    report = space.json(*words_for(space, idx(PIXELS), Y, *options, "-o", "new.tflite"))
    x = (PIXELS.astype(np.float64) - mean) / deviation
    assert_trains_as(report, x)
    assert f"mean {mean} and std {deviation}" in report["notes"][0]
    Image.fromarray(PIXELS[0]).save(space.folder / "one.png")
    expected = forward(Recipe(batch=4).train(NETWORK, x, Y)[1], x[:1])[1]
    np.testing.assert_allclose(space.outputs("new.tflite", "-i", "one.png")[0], expected, atol=1e-5)


@pytest.mark.parametrize(("shape", "axes"), [((4, 5, 3), (1, 1, 3)), ((3, 4, 5), (3, 1, 1))])
def test_each_channel_has_its_own_mean(space, shape, axes):
    pixels = np.random.default_rng(0).integers(256, size=(10, *shape), dtype=np.uint8)
    options = ["--mean", "10,100,200", "--std", "80"]
    report = space.json(*words_for(space, pixels, Y, *options, network=Network(shape)))
    assert_trains_as(report, (pixels - np.reshape([10, 100, 200], axes)) / 80, Y, Network(shape))


def test_a_flat_input_takes_pixels_of_its_size(space):
    report = space.json(*words_for(space, PIXELS, Y, network=Network((20,))))
    assert_trains_as(report, PIXELS / 255)


def test_a_quantised_input_takes_stored_or_real_values(space):
    stored = (PIXELS.astype(np.int16) - 128).astype(np.int8)
    reals = (stored - 3.0) / 64
    widened = result(4, 5)
    first = Node("DEQUANTIZE", [variable(stored[:1], Encoding(1 / 64, 3))], widened)
    model = editable([first, *NETWORK.nodes(widened)])
    for x in (stored, reals, PIXELS):
        assert_trains_as(space.json(*command(space, x, Y, *STEPS, model=model)), reals)


def test_tokens_of_a_wider_type_must_fit(space):
    table, rows = floats((9, 5)), result(4, 5)
    tokens = np.random.default_rng(0).integers(9, size=(10, 4))
    first = Node("GATHER", [constant(table), variable(np.int32(tokens[:1]))], rows)
    model = editable([first, *NETWORK.nodes(rows)])
    words = command(space, tokens, Y, *STEPS, "--train-last", "3", model=model)
    assert_trains_as(space.json(*words), table[tokens])
    tokens[6, 1] = 2**32
    space.write("x.npy", tokens)
    space.refuses([*words, "--json"], "x.npy: sample 6", "int32", "4294967296")


def test_a_file_far_larger_than_the_process_is_streamed(space):
    network, count = Network((1 << 16,)), 1024
    words = command(space, b"", np.zeros(count, np.uint8), model=network.model())
    np.lib.format.open_memmap(space.folder / "x.npy", "w+", np.float32, (count, *network.shape))
    small = space.json(*words, "--batch-size", "2", "--epochs", "0")["peak_rss_bytes"]
    report = space.json(*words, "--batch-size", "2", "--train-last", "1")
    assert len(report["step_losses"]) == count // 2
    assert report["peak_rss_bytes"] - small < (space.folder / "x.npy").stat().st_size / 8


def test_a_file_may_have_more_elements_than_a_tensor(space):
    network, count = Network((1 << 16,)), 1 << 16
    words = command(space, b"", np.zeros(count, np.uint8), "--epochs", "0", model=network.model())
    np.lib.format.open_memmap(space.folder / "x.npy", "w+", np.uint8, (count, *network.shape))
    assert space.json(*words)["samples"] == count
    (space.folder / "x.npy").unlink()


def changed(array, index, value, dtype=None):
    copy = array.astype(dtype or array.dtype)
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    ("x", "y", "phrases"),
    [
        (X[:, :3], Y, ["x.npy: sample 0", "expected 4x5x1, found 3x5x1"]),
        (X.reshape(10, 5, 4), Y, ["x.npy: sample 0", "found 5x4"]),
        (X, floats((10, 4)), ["y.npy: sample 0", "the output's 3", "found 4"]),
        (X, Y[:8], ["sample 8", "10 samples in x.npy and 8 in y.npy"]),
        (X, changed(Y, 9, 3), ["y.npy: sample 9", "from 0 to 2, found 3"]),
        (X, changed(Y, 7, -1), ["y.npy: sample 7", "found -1"]),
        (X, changed(Y, 7, 2**32), ["y.npy: sample 7", "found 4294967296"]),
        (X, changed(Y, 5, 0.5, float), ["y.npy: sample 5", "found 0.5"]),
        (X[:0], Y[:0], ["x.npy", "expected samples", "0x4x5x1"]),
        (X.astype(np.complex64), Y, ["x.npy", "real numbers"]),
        (X, np.array(["cat"] * 10), ["y.npy", "array of numbers"]),
        (npy(X)[:-90], Y, ["x.npy: truncated at sample 8"]),
        (idx(PIXELS) + b"!", Y, ["x.npy: too long"]),
        (gzip.compress(idx(X))[:-20], Y, ["x.npy", "truncated or damaged"]),
        (b"", Y, ["x.npy", "an empty file"]),
        (b"PK\3\4", Y, ["x.npy", ".npz"]),
        (b"1,2,3\n", Y, ["x.npy", "expected a .npy or IDX array"]),
    ],
    ids=lambda _: "",
)
def test_bad_data_is_refused_before_training(space, x, y, phrases):
    space.refuses(words_for(space, x, y, "--checkpoint", "saved", "-o", "new.tflite"), *phrases)
    assert {path.name for path in space.folder.iterdir()} == {"model.tflite", "x.npy", "y.npy"}


@pytest.mark.parametrize(("value", "dtype"), [(np.nan, "f4"), (-np.inf, "f4"), (1e300, "f8")])
def test_a_value_that_is_not_finite_names_its_sample(space, value, dtype):
    words = words_for(space, changed(X, (6, 2), value, dtype), Y, "--json")
    space.refuses(words, "x.npy: sample 6", "finite")


def test_validation_data_is_checked_before_training(space):
    options = ["--validation-data", "x.npy"]
    options += ["--validation-targets", space.write("bad.npy", changed(Y, 4, 7))]
    space.refuses(words_for(space, X, Y, *options), "bad.npy: sample 4")


def test_labels_must_fit_the_output(space):
    labels = space.write("labels.txt", "a\nb\n")
    space.refuses(words_for(space, X, Y, "--labels", labels), "expected 3 labels", "found 2")


@pytest.mark.parametrize(("content", "span"), [(idx(PIXELS), 16), (npy(X), 80)], ids=["idx", "npy"])
def test_damaged_headers_never_crash(space, content, span):
    words = words_for(space, content, Y)
    for mutant in mutants(content, 40, span):
        space.write("x.npy", mutant)
        space.survives(*words)
