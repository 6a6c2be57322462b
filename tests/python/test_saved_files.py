"""Files as people really save them give the clean result, by every way in, or name the cause."""

import io
import shutil

import numpy as np
import onnx
import pytest
from cli_support import assert_refused, echo_model, tensor
from onnx_support import model_of, node
from package_support import MANIFEST, as_folder, as_zip, package_files
from picture_support import write_picture
from PIL import Image
from train_support import Network, samples

pytest_plugins = ["cli_workspace"]

X, Y = samples(6)
TRAIN = "train model.tflite --data x.npy --targets y.npy --threads 1"
QUANTIZE = "quantize model.tflite --data x.npy -o small.tflite --threads 1"


@pytest.fixture
def files(space):
    space.model(Network().model())
    space.write("seeing.tflite", Network((4, 6, 3)).model())
    for name, array in {"x": X, "y": Y, "one": X[:1]}.items():
        space.write(f"{name}.npy", array)
    for name in "abc":
        write_picture(space, f"photos/{name}/0.png", 6, 4)
    return space


def results(space, words, *written):
    space.call(*words.split())
    return [(space.folder / name).read_bytes() for name in written]


# ---- Arrays ----

ARRAY_FORMS = {
    "Fortran order": np.asfortranarray,
    "big-endian": lambda array: array.astype(">f4"),
    "float64": lambda array: array.astype(np.float64),
    "all three": lambda array: array.astype(">f8", order="F"),
}


@pytest.mark.parametrize("form", ARRAY_FORMS)
@pytest.mark.parametrize(
    ("words", "written"),
    [
        ("run model.tflite -i one.npy -o out", "out/0.npy"),
        ("run model.tflite -i x.npy --stream -o out", "out/0.npy"),
        (f"{TRAIN} -o trained.tflite", "trained.tflite"),
        (QUANTIZE, "small.tflite"),
    ],
)
def test_forms_of_an_array(files, form, words, written):
    clean = results(files, words, written)
    files.write("x.npy", ARRAY_FORMS[form](X))
    files.write("one.npy", ARRAY_FORMS[form](X[:1]))
    assert results(files, words, written) == clean


@pytest.mark.parametrize("batch", [1, -1])
@pytest.mark.parametrize(("stored", "wanted"), [(np.float64, np.float32), (np.int64, np.int32)])
def test_numpys_default_types_without_a_batch_axis(space, batch, stored, wanted):
    array = np.asfortranarray(stored([[1 / 3, -(2**31), 7], [2**31 - 1, 0, -5.5]]))
    model = space.model(echo_model(tensor(wanted, [batch, 2, 3])))
    report = space.json("run", model, "-i", space.write("x.npy", array), "-o", "out")
    found = np.load(space.folder / "out" / "0.npy")
    np.testing.assert_array_equal(found, array.astype(wanted)[None], strict=True)
    assert report["notes"] == [
        "x.npy: taken as a batch of one",
        f"x.npy: converted from {array.dtype} to {found.dtype}",
    ]


def test_values_that_are_not_finite_stay_so(space):
    array = np.array([np.nan, np.inf, -np.inf])
    model = space.model(echo_model(tensor(np.float32, [3])))
    np.testing.assert_array_equal(space.outputs(model, "-i", space.write("x.npy", array))[0], array)


@pytest.mark.parametrize(
    ("port", "array", "phrase"),
    [
        (tensor(np.float32, [2]), np.array([0, -1e39]), "element 1: expected a value that the f"),
        (tensor(np.int32, [1]), np.int64([2**31]), "found 2147483648"),
        (tensor(np.float32, [1]), np.uint8([1]), "wrong type"),
        (tensor(np.int32, [1]), np.array([1.0]), "wrong type"),
        (tensor(np.int8, [1], scale=0.5), np.float32([1]), "--float-io"),
        (tensor(np.float32, [4, 2]), np.float32([1, 2]), "expected float32 4x2, found float32 2"),
    ],
)
def test_what_is_not_converted(space, port, array, phrase):
    words = ["run", space.model(echo_model(port)), "-i", space.write("x.npy", array)]
    space.refuses(words, "x.npy", phrase)


def test_compare_and_bench_take_them_too(files):
    files.write("odd.npy", X[0].astype(">f8"))
    files.call("run", "model.tflite", "-i", "one.npy", "--dump", "clean")
    files.call("compare", "clean", "model.tflite", "-i", "odd.npy", "--tolerance", "1e-9")
    files.call("bench", "model.tflite", "-i", "odd.npy", "--runs", "1")


def test_a_streams_constant_input_needs_no_batch_axis(space):
    model = space.model(echo_model(tensor(np.float32, [1, 6]), tensor(np.float32, [1, 6], "c")))
    inputs = ["-i", space.write("x.npy", X), "-i", space.write("c.npy", X[0])]
    assert len(space.json("run", model, *inputs, "--stream")["frames"]) == len(X)


# ---- Images ----


def encoded(pixels, kind="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def turned(grey):
    exif = Image.Exif()
    exif[0x112] = 6
    return encoded(np.rot90(grey), exif=exif)


IMAGE_FORMS = {
    "grey": encoded,
    "alpha": lambda grey: encoded(np.dstack([grey, grey, grey, 255 - grey])),
    "16 bits": lambda grey: encoded(grey.astype(np.uint16) * 257),
    "EXIF": turned,
}


@pytest.mark.parametrize("form", IMAGE_FORMS)
@pytest.mark.parametrize(
    ("words", "written"),
    [
        ("run seeing.tflite -i photos/a/0.png -o out", "out/0.npy"),
        ("run seeing.tflite -i photos -o out", "out/a/0.png/0.npy"),
        ("train seeing.tflite --data photos --epochs 1 --validation-split 0 -o out", "out"),
        ("quantize seeing.tflite --data photos -o out", "out"),
    ],
)
def test_forms_of_an_image(files, form, words, written):
    grey = np.random.default_rng(0).integers(256, size=(4, 6), dtype=np.uint8)
    files.write("photos/a/0.png", encoded(np.dstack([grey] * 3)))
    clean = results(files, words, written)
    files.write("photos/a/0.png", IMAGE_FORMS[form](grey))
    assert results(files, words, written) == clean


@pytest.mark.parametrize("kind", ["GIF", "TIFF", "WebP"])
def test_an_image_that_we_cannot_read_is_named(files, kind):
    files.write("photos/a/0.png", encoded(np.zeros((4, 6, 3), np.uint8), kind))
    files.refuses(["run", "seeing.tflite", "-i", "photos/a/0.png"], f"found a {kind} image")
    files.refuses(["train", "seeing.tflite", "--data", "photos"], f"found a {kind} image")


def test_a_table_or_a_sound_is_named_in_place_of_samples(files):
    for content, phrase in ("a;b\r\n1,5;2\r\n", "CSV"), (b"RIFF\4\0\0\0WAVE", "a WAV sound"):
        files.write("x.npy", content)
        files.refuses(TRAIN.split(), "expected a .npy or IDX array", phrase)


# ---- Paths ----


@pytest.mark.parametrize("name", ["mes données (été)", "a=b, c%s;\udce9"])
def test_paths_with_spaces_and_accents(files, name):
    shutil.copytree(files.folder, files.folder / name)
    files.write(f"{name}/labels", "a\nb\nc\n")
    for words in (
        "run @model.tflite -i @one.npy --labels @labels -o @out --dump @dump --weight-cache @cache",
        "run @model.tflite -i @x.npy --stream -o @frames",
        "run @seeing.tflite -i @photos -o @each",
        "compare @dump @model.tflite -i @one.npy",
        "plan @model.tflite -o @plan --html @page",
        "train @model.tflite --data @x.npy --targets @y.npy --checkpoint @state -o @trained",
        "quantize @seeing.tflite --data @photos --save-ranges @ranges -o @small",
    ):
        arguments = [word.replace("@", f"{name}/") for word in words.split()]
        files.json(*arguments)
        assert all((files.folder / word).exists() for word in arguments if name in word)


# ---- Failed downloads ----

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d7a' * 16}\nsize 12345\n"
PAGE = "\n\n<!DOCTYPE html>\n<html><head><title>Sign in</title></head></html>\n"


@pytest.fixture(params=[(POINTER, "Git LFS pointer"), (PAGE, "HTML")], ids=["pointer", "page"])
def download(request):
    """Its content, and how a message names it."""
    return request.param


@pytest.mark.parametrize(
    ("words", "path"),
    [
        ("run model.tflite -i one.npy", "model.tflite"),
        ("plan model.onnx", "model.onnx"),
        ("plan five.csv", "five.csv"),
        ("compare model.tflite other.onnx -i one.npy", "other.onnx"),
        ("run model.tflite -i one.npy", "one.npy"),
        ("run model.tflite -i one.bin", "one.bin"),
        ("run model.tflite -i x.bin --stream", "x.bin"),
        ("run model.tflite -i x.wav --stream", "x.wav"),
        ("run model.tflite -i one.npy --labels labels.txt", "labels.txt"),
        ("run model.tflite -i one.npy --costs costs.json", "costs.json"),
        ("compare model.tflite -i one.npy", "one.npy"),
        (TRAIN, "x.npy"),
        (TRAIN, "y.npy"),
        (f"{TRAIN} --labels labels.txt", "labels.txt"),
        (f"{TRAIN} --checkpoint state", "state"),
        ("train seeing.tflite --data photos", "photos/b/0.png"),
        (QUANTIZE, "x.npy"),
        (f"{QUANTIZE} --ranges ranges", "ranges"),
        ("quantize seeing.tflite --data photos -o out", "photos/b/0.png"),
    ],
)
def test_a_failed_download_is_named(files, download, words, path):
    files.refuses(words.split(), files.write(path, download[0]), download[1])
    assert (files.folder / path).read_text() == download[0]


def test_a_failed_download_in_a_folder(files, download):
    files.write("photos/b/0.png", download[0])
    result = files.call("run", "seeing.tflite", "-i", "photos", check=False)
    assert "photos/b/0.png" in result.stderr
    assert download[1] in result.stderr
    assert "c/0.png" in result.stdout


def test_a_failed_download_on_a_pipe(files, download):
    result = files.call(
        "run", "model.tflite", "--stream", "-i", "-", input=download[0], check=False
    )
    assert_refused(result, "standard input", download[1])


def test_a_failed_download_in_a_dump(files, download):
    files.call("run", "model.tflite", "-i", "one.npy", "--dump", "dump")
    for path in sorted((files.folder / "dump").iterdir())[-2:]:
        path.write_text(download[0])
        files.refuses(["compare", "dump", "model.tflite"], path.name, download[1])


@pytest.mark.parametrize("wrap", [as_folder, as_zip])
@pytest.mark.parametrize("member", ["0.tflite", MANIFEST, "metadata/0.cfg"])
def test_a_failed_download_in_a_package(space, download, wrap, member):
    members = package_files([Network().model()], ["NUM_THREADS=1"])
    package = wrap(space, members | {member: download[0].encode()})
    space.refuses(["inspect", package], member, download[1])


@pytest.mark.parametrize("count", [2, 1000], ids=["that it would fill", "that it would not"])
def test_a_failed_download_as_external_weights(space, download, count):
    values = np.ones(count, np.float32)
    model = model_of([node("Add", "x w")], {"x": values}, constants={"w": values})
    options = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    onnx.save(model, space.folder / "m.onnx", **options)
    space.refuses(["inspect", "m.onnx"], space.write("weights", download[0]), download[1])


def test_a_problem_named_as_json_is_refused_as_json(space):
    space.write("plan.json", '// Exported\n{"buffers": []}')
    space.refuses(["plan", "plan.json"], "line 1: expected JSON")


def test_data_may_look_like_markup(space):
    model = space.model(echo_model(tensor(np.uint8, [1, 3])))
    words = ["run", model, "-i", space.write("x.bin", "<b>")]
    report = space.json(*words, "--labels", space.write("labels", "<unk>\n<s>\n</s>\n"))
    assert report["outputs"][0]["top"][0]["label"] == "<s>"
