"""tarsia run: arrays in and out, and choosing inputs."""

import io

import numpy as np
import pytest
from cli_support import echo_graph, echo_model, mutants, signature, tensor

pytest_plugins = ["cli_workspace"]

TYPES = [np.dtype(code).name for code in "efdbBhHiIqQ?"]


def sample(dtype, shape):
    values = np.random.default_rng(0).uniform(-100, 100, shape)
    return np.asarray(values if np.dtype(dtype).kind == "f" else np.int64(values)).astype(dtype)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("order", "CF")
def test_arrays_come_back_as_numpy_writes_them(space, dtype, byte_order, order):
    array = sample(dtype, (2, 3, 4))
    stored = array.astype(array.dtype.newbyteorder(byte_order), order=order)
    model = space.model(echo_model(tensor(dtype, array.shape)))
    (output,) = space.json("run", model, "-i", space.write("x.npy", stored), "-o", "a/b")["outputs"]
    assert (space.folder / "a/b/0.npy").read_bytes() == npy_bytes(array)
    assert (output["name"], output["type"], output["shape"]) == ("x", dtype, [2, 3, 4])
    real = array.astype(np.float64)
    expected = pytest.approx([real.min(), real.mean(), real.max()], rel=1e-9)
    assert [output["min"], output["mean"], output["max"]] == expected


@pytest.mark.parametrize("shape", [(), (5,), (0, 3), (1, 2, 1, 2, 1, 2, 1, 2)])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_shapes_and_header_versions(space, shape, version):
    array = sample(np.float32, shape)
    model = space.model(echo_model(tensor(np.float32, shape)))
    (output,) = space.outputs(model, "-i", space.write("unnamed", npy_bytes(array, version)))
    np.testing.assert_array_equal(output, array, strict=True)


def test_headers_of_other_writers(space):
    header = '{"shape":(1L,2L,),"fortran_order" : False,"descr":"u1"}'
    model = space.model(echo_model(tensor(np.uint8, [1, 2])))
    (output,) = space.outputs(model, "-i", space.write("x.npy", with_header(header, b"\7\11")))
    assert output.tolist() == [[7, 9]]


GOOD = npy_bytes(np.zeros((2, 3), np.float32))
HEADER = "{'descr': '<f4', 'fortran_order': False, 'shape': %s}"


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (np.zeros((3, 2), np.float32), "expected float32 2x3, found float32 3x2"),
        (np.zeros((1, 2, 3), np.float32), "wrong shape"),
        (np.zeros((2, 3), "i4"), "wrong type for input 'x': expected float32 2x3, found int32 2x3"),
        (np.zeros((2, 3), np.complex64), "expected float32 2x3, found complex64 2x3"),
        (np.zeros(2, "f4,f4"), "records"),
        (np.array(["text"]), "'<U4'"),
        (GOOD[:-1], "truncated: expected 24 bytes of data for float32 2x3, found 23"),
        (GOOD + b"!", "too long"),
        (GOOD[:50], "truncated: expected at least 128 bytes, found 50"),
        (GOOD[:7], "truncated"),
        (GOOD[:6] + b"\4" + GOOD[7:], "version 1 to 3, found 4"),
        (with_header(HEADER % "(65536, 65536)"), "found (65536, 65536)"),
        (with_header(HEADER % "(-2, 3)"), "found (-2, 3)"),
        (with_header(HEADER % str((1,) * 9)), "up to 8 axes"),
        (with_header("{}"), "fortran_order"),
        (b"", "an empty file"),
        (b"PK\3\4", ".npz"),
        (b"1,2,3\n4,5,6\n", "expected a .npy array"),
    ],
)
def test_bad_arrays(space, content, phrase):
    model = space.model(echo_model(tensor(np.float32, [2, 3])))
    space.refuses(["run", model, "-i", space.write("x.npy", content), "-o", "out"], "x.npy", phrase)
    assert not (space.folder / "out").exists()


def test_damaged_headers_never_crash(space):
    model = space.model(echo_model(tensor(np.float32, [-1, 3])))
    outcomes = {
        space.survives("run", model, "-i", space.write("x.npy", mutant))
        for mutant in mutants(GOOD, 60)
    }
    assert outcomes == {True, False}


def test_raw_data(space):
    model = space.model(echo_model(tensor(np.int16, [-1, 2])))
    (output,) = space.outputs(model, "-i", space.write("x.bin", b"BM\1\0"))
    assert output.tolist() == [[0x4D42, 1]]
    space.write("x.bin", bytes(12))
    space.refuses(["run", model, "-i", "x.bin"], "expected 4 bytes for int16 1x2, found 12")
    assert space.outputs(model, "-i", "x.bin", "--shape", "3x2")[0].shape == (3, 2)


def test_an_input_may_be_a_pipe(space):
    model = space.model(echo_model(tensor(np.uint8, [100_000])))
    content = with_header("{'descr': '|u1', 'fortran_order': False, 'shape': (100000,)}")
    text = (content + b"a" * 100_000).decode("latin-1")
    result = space.call("run", model, "-i", "/dev/stdin", input=text, encoding="latin-1")
    assert "min 97, mean 97, max 97" in result.stdout


def test_a_file_sets_only_dynamic_axes(space):
    model = space.model(echo_model(tensor(np.float32, [-1, 3])))
    array = sample(np.float32, (5, 3))
    np.testing.assert_array_equal(space.outputs(model, "-i", space.write("x.npy", array))[0], array)
    space.refuses(["run", model, "-i", "x.npy", "--shape", "x=4x3"], "4x3, found float32 5x3")
    space.write("x.npy", sample(np.float32, (5, 4)))
    space.refuses(["run", model, "-i", "x.npy"], "expected float32 ?x3, found float32 5x4")


@pytest.fixture
def two_inputs(space):
    model = echo_model(tensor(np.uint8, [1], "left:0"), tensor(np.uint8, [1], "a=b"))
    model.subgraphs.append(echo_graph(tensor(np.uint8, [1], "alone")))
    model.signatureDefs = [
        signature("other", 1, {"only": 0}, {"result": 0}),
        signature("main", 0, {"second": 1, "first": 0}, {}),
    ]
    space.write("1.bin", b"\1")
    space.write("2.bin", b"\2")
    space.write("k=2.bin", b"\2")
    return space.model(model)


@pytest.mark.parametrize(
    "inputs",
    [
        ["1.bin", "2.bin"],
        ["1.bin", "k=2.bin"],
        ["a=b=2.bin", "left:0=1.bin"],
        ["second=k=2.bin", "first=1.bin"],
        ["2.bin", "first=1.bin"],
        ["1=2.bin", "1.bin"],
    ],
)
def test_inputs_by_order_name_or_number(space, two_inputs, inputs):
    outputs = space.outputs(two_inputs, "-i", inputs[0], "--input", inputs[1])
    assert [output.item() for output in outputs] == [1, 2]


def test_a_signature_chooses_the_subgraph(space, two_inputs):
    report = space.json("run", two_inputs, "--signature", "other", "-i", "only=2.bin")
    assert [(output["name"], output["max"]) for output in report["outputs"]] == [("alone", 2)]


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("", "expected 2 inputs ('first' uint8 1, 'second' uint8 1), found 0"),
        ("-i 1.bin", "found 1; give each with -i"),
        ("-i 1.bin -i 1.bin -i 1.bin", "found 3"),
        ("-i third=1.bin", "'second' uint8 1), found 'third'"),
        ("-i first=1.bin -i 0=2.bin", "one file for input 'left:0', found 1.bin and 2.bin"),
        ("-i 1.bin -i 3.bin", "cannot read 3.bin: No such file"),
        ("-i 1.bin -i .", "expected JPEG, PNG or BMP images, found none"),
        ("-i 1.bin -i 2.bin -o 1.bin", "cannot make the folder 1.bin: Not a directory"),
        ("--signature third", "('other', 'main'), found 'third'"),
        ("--shape 2", "expected NAME=SHAPE"),
        ("--shape third=2", "found 'third'"),
        ("--shape first=1 --shape left:0=1", "found two"),
        ("--backend abacus", "abacus"),
    ],
)
def test_requests_that_cannot_be_served(space, two_inputs, words, phrase):
    space.refuses(["run", two_inputs, *words.split()], phrase)


def test_the_summary_shows_real_values_time_and_memory(space):
    model = space.model(echo_model(tensor(np.int8, [3], scale=0.5, zero_point=-2)))
    result = space.call("run", model, "-i", space.write("x.npy", np.int8([-4, 5, 1])))
    lines = result.stdout.splitlines()
    assert lines[:3] == [
        "output 0 'x': int8 3",
        "  -1 3.5 1.5",
        "  min -1, mean 1.33333, max 3.5 at index 1",
    ]
    assert [line.split()[0] for line in lines[-2:]] == ["time", "memory"]
    assert result.stderr == ""


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_values_that_json_lacks_become_null(space, dtype):
    model = space.model(echo_model(tensor(dtype, [3])))
    array = np.array([np.nan, -(2.0**-23), np.inf], dtype)
    (output,) = space.json("run", model, "-i", space.write("x.npy", array))["outputs"]
    assert output["min"] == pytest.approx(-(2.0**-23), rel=1e-9)
    assert (output["mean"], output["max"], output["nan_count"]) == (None, None, 1)


def test_image_options_without_an_image_are_noted(space):
    model = space.model(echo_model(tensor(np.uint8, [1])))
    result = space.call("run", model, "-i", space.write("x.bin", b"a"), "--mean", "5")
    assert "apply only to images" in result.stderr
