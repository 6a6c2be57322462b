"""nnpackages: their two forms, manifests and config files, and that they cannot reach outside."""

import json
import shutil
import stat
import struct
import zipfile

import numpy as np
import pytest
from cli_support import echo_model, metadata_bytes, mutants, tensor, typos, with_metadata
from model_builder import Node, Tensor, build_model, constant, variable
from onnx_support import model_of, node
from oracle import assert_close
from package_support import (
    MANIFEST,
    as_folder,
    as_zip,
    link,
    litert_run,
    package_files,
    read_values,
    zip_bytes,
)

pytest_plugins = ["cli_workspace"]

VALUES = np.float32([[1, -2, 3]])
DOUBLER = build_model(
    [Node("MUL", [variable(VALUES), constant(np.float32([2]))], Tensor(np.float32))]
)

both_forms = pytest.mark.parametrize("write", [as_folder, as_zip])


def assert_doubles(space, package):
    (found,) = space.outputs(package, "-i", space.write("x.npy", VALUES))
    np.testing.assert_array_equal(found, 2 * VALUES)


@both_forms
def test_every_command_takes_a_package(space, write):
    files = package_files([DOUBLER])
    package = write(space, files)
    assert_doubles(space, package)
    assert space.json("bench", package, "--runs", 2)["runs"] == 2
    assert (
        space.json("plan", package)["io_bytes"]
        == space.json("plan", space.model(DOUBLER))["io_bytes"]
    )
    space.call("plan", package, "--target", "litert-micro", "-o", "planned.tflite")
    assert_doubles(space, "planned.tflite")
    report = space.json("inspect", package)
    assert (report["format"], report["file_bytes"]) == ("nnpackage", sum(map(len, files.values())))
    assert report["package"]["files"] == [
        {"path": MANIFEST, "kind": "manifest", "bytes": len(files[MANIFEST])},
        {"path": "0.tflite", "kind": "tflite", "bytes": len(DOUBLER)},
    ]


@both_forms
def test_a_lone_model_keeps_its_metadata_and_labels(space, write):
    model = with_metadata(echo_model(tensor(np.float32, [1, 3])), metadata_bytes(), "a\nb\nc\n")
    package = write(space, package_files([model]))
    report = space.json("run", package, "-i", space.write("x.npy", VALUES))
    assert [entry["label"] for entry in report["outputs"][0]["top"]] == ["c", "a", "b"]


@pytest.mark.parametrize("top", ["name/", "./", "two/deep/", "name\\"])
def test_a_zip_may_hold_the_folder(space, top):
    files = {top + name: content for name, content in package_files([DOUBLER]).items()}
    assert_doubles(space, as_zip(space, files | {"__MACOSX/metadata/._MANIFEST": b"\0"}))


@both_forms
@pytest.mark.parametrize("name", ["./in/m.tflite", "in//m.tflite", "in\\m.tflite"])
def test_spellings_of_a_path(space, write, name):
    assert_doubles(space, write(space, package_naming(name, "in/m.tflite")))


def package_naming(name, actual="0.tflite"):
    return {actual: DOUBLER, MANIFEST: json.dumps({"models": [name]}).encode()}


@both_forms
@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ('{\n"models": ["0.tflite"]\n"x": 1}', "line 3: expected JSON"),
        ("", "line 1: expected JSON"),
        ('{"models": ["0.tflite"]} {}', "expected JSON"),
        ("[" * 100_000, "expected JSON"),
        ("[]", "expected a JSON object, found a list"),
        ("{}", '"models": expected at least one'),
        ('{"models": "0.tflite"}', "expected a list, found a string"),
        ('{"models": [1]}', "expected a file's name, found a number"),
        ('{"models": [""]}', "expected the relative path"),
        ('{"models": ["absent.tflite"]}', "absent.tflite: "),
        (
            '{"models": ["metadata/MANIFEST"]}',
            "expected a .tflite, .circle or .onnx model, found text",
        ),
        ('{"models": ["0.tflite"], "configs": ["absent.cfg"]}', "metadata/absent.cfg: "),
        (json.dumps({"models": ["x" * 2000]}), "expected a path of under"),
        (json.dumps({"models": ["0.tflite"] * 257}), "at most 256 files"),
        ("{}".encode("utf-16").decode("latin-1"), "UTF-16"),
        (" " * 2**21, "expected at most 1048576 bytes"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_bad_manifests(space, write, manifest, message):
    package = write(space, {"0.tflite": DOUBLER, MANIFEST: manifest.encode("latin-1")})
    space.refuses(["inspect", package], f"{package}: ", message)


@both_forms
@pytest.mark.parametrize("others", [[], [DOUBLER]], ids=["alone", "in a pipeline"])
def test_an_onnx_model_in_a_package_is_refused(space, write, others):
    model = model_of([node("Relu", "x")], {"x": VALUES}).SerializeToString()
    package = write(space, package_files([*others, model]))
    space.refuses(["inspect", package], f"{len(others)}.tflite: ", "found an .onnx one")


def test_what_is_not_one_package(space):
    space.refuses(["run", as_folder(space, {"0.tflite": DOUBLER})], "a folder with no", MANIFEST)
    space.refuses(["run", as_zip(space, {"0.tflite": DOUBLER})], "a zip archive with no", MANIFEST)
    space.refuses(["run", space.model(b"PK\3\4" + bytes(30))], "zip archive that cannot be read")
    files = package_files([DOUBLER])
    twins = {f"{top}/{name}": content for top in "ab" for name, content in files.items()}
    space.refuses(["run", as_zip(space, twins)], "expected one package", "found 2")
    space.refuses(["run", as_zip(space, files | {"./0.tflite": b""})], "one file of this name")


def test_a_report_does_not_replace_a_file_of_the_package(space):
    files = package_files([DOUBLER])
    package = as_folder(space, files)
    for name, content in files.items():
        for options in ["-o"], ["--html"], ["--target", "litert-micro", "-o"]:
            space.refuses(["plan", package, *options, f"{package}/{name}"], "part of the package")
        assert (space.folder / package / name).read_bytes() == content


# ---- Staying inside ----


@both_forms
@pytest.mark.parametrize("name", ["../model.tflite", "metadata/../../model.tflite", "..\\m", None])
def test_a_name_cannot_lead_outside(space, write, name):
    outside = space.folder / space.model(DOUBLER)
    name = name or str(outside)
    space.refuses(["inspect", write(space, package_naming(name))], "inside the package", name)
    files = package_files([DOUBLER]) | {
        MANIFEST: json.dumps({"models": ["0.tflite"], "configs": [name]}).encode()
    }
    space.refuses(["inspect", write(space, files)], "inside the package", name)


@pytest.mark.parametrize("part", ["in", "in/m.tflite", "metadata", MANIFEST])
def test_a_link_in_a_folder_is_not_followed(space, part):
    package = as_folder(space, package_naming("in/m.tflite", "in/m.tflite"))
    inside = space.folder / package / part
    inside.symlink_to(inside.rename(space.folder / "outside"))
    space.refuses(["inspect", package], "symbolic link")


def test_the_package_itself_may_be_a_link(space):
    (space.folder / "link").symlink_to(as_folder(space, package_files([DOUBLER])))
    assert_doubles(space, "link/")


def test_a_link_in_a_zip_is_refused(space):
    entry = zipfile.ZipInfo("0.tflite")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    entries = [(entry, space.model(DOUBLER)), (MANIFEST, package_files([DOUBLER])[MANIFEST])]
    space.refuses(["inspect", space.write("p.zip", zip_bytes(entries))], "symbolic link")


def test_a_zip_bomb_is_refused(space):
    padded = DOUBLER.ljust(40 << 20, b"\0")
    assert_doubles(space, as_zip(space, package_files([padded])))
    files = {"0.tflite": padded, MANIFEST: json.dumps({"models": ["0.tflite"] * 200}).encode()}
    space.refuses(["inspect", as_zip(space, files)], "zip bomb")


@pytest.mark.parametrize(("size", "message"), [(8, "damaged"), (2**31, "zip bomb")])
def test_a_zip_that_misstates_a_size(space, size, message):
    content = bytearray(zip_bytes(package_files([DOUBLER]).items()))
    struct.pack_into("<I", content, content.index(b"PK\1\2") + 24, size)
    space.refuses(["inspect", space.write("p.zip", content)], "0.tflite", message)


def test_damaged_packages_never_crash(space):
    files = package_files([DOUBLER] * 2, ["NUM_THREADS=2"], model_connect=[link("0:0:0", "1:0:0")])
    for content in mutants(zip_bytes(files.items()), 60):
        space.survives("inspect", space.write("p.zip", content))
    for manifest in typos(files[MANIFEST].decode(), 60):
        space.survives("inspect", as_folder(space, files | {MANIFEST: manifest.encode()}))


# ---- Config files ----


def backend_of(space, package, *options):
    return space.json("plan", package, *options)["steps"][0]["backend"]


@both_forms
def test_settings_are_defaults_that_options_override(space, write):
    first = "\ufeff# Ours\r\nNUM_THREADS = 7 # later replaced\r\n\r\nEXECUTOR=Linear\r\nA=b=c"
    configs = [first, "NUM_THREADS=5\nBACKENDS='acl_cl; reference;cpu'\n"]
    package = write(space, package_files([DOUBLER], configs))
    report = space.json("inspect", package)
    assert [tuple(setting.values()) for setting in report["package"]["settings"]] == [
        ("NUM_THREADS", "5", True),
        ("EXECUTOR", "Linear", False),
        ("A", "b=c", False),
        ("BACKENDS", "acl_cl; reference;cpu", True),
    ]
    assert "EXECUTOR=Linear (not used)" in space.call("inspect", package).stdout
    assert space.json("bench", package, "--runs", 1)["threads"] == 5
    assert space.json("plan", package, "--threads", 3)["threads"] == 3
    assert backend_of(space, package) == "reference"
    assert backend_of(space, package, "--backend", "cpu") == "cpu"


@pytest.mark.parametrize(
    ("config", "backend"),
    [
        ("BACKENDS=trix\nNUM_THREADS=-1", "cpu"),
        ("BACKENDS=xnnpack;reference", "cpu"),
        ("backends=Reference", "reference"),
        ("OP_BACKEND_ALLOPS=reference\nBACKENDS=cpu", "reference"),
        ("DISABLE_COMPILE=1\nBACKENDS=cpu", "reference"),
        ("DISABLE_COMPILE=False\nNUM_THREADS=", "cpu"),
    ],
)
def test_settings_that_choose_a_backend(space, config, backend):
    assert backend_of(space, as_folder(space, package_files([DOUBLER], [config]))) == backend


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("A=1\r\nB\n", "metadata/0.cfg: line 2: expected key=value, found 'B'"),
        ("=1", "line 1: expected key=value"),
        ("NUM_THREADS=two", "expected NUM_THREADS from -1 to 256, found 'two'"),
        ("NUM_THREADS=257", "found '257'"),
    ],
)
def test_bad_config_files(space, config, message):
    space.refuses(["run", as_folder(space, package_files([DOUBLER], [config]))], message)


# ---- ONE's own examples ----


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    "name", ["v1.0.0/if_dynamic", "v1.0.0/while_dynamic", "v1.3.0/two_tflites"]
)
def test_examples_give_their_expected_outputs(space, corpus, name, is_zipped):
    package = corpus / "one" / "nnpackage" / "examples" / name
    (values,) = read_values(package / "metadata" / "tc" / "input.h5")
    (expected,) = read_values(package / "metadata" / "tc" / "expected.h5")
    if is_zipped:
        package = shutil.make_archive(space.folder / "p", "zip", package.parent, package.name)
    (found,) = space.outputs(package, "-i", space.write("x.npy", values))
    assert_close(found, expected, 0, name)


def test_examples_without_expected_outputs(space, corpus):
    examples = corpus / "one" / "nnpackage" / "examples"
    values = np.float32([5])
    for package in examples / "v1.0.0" / "add", examples / "v1.1.0" / "one_op_in_tflite":
        (expected,) = litert_run((package / "add.tflite").read_bytes(), values)
        assert space.outputs(package, "-i", space.write("x.npy", values)) == [expected]
    space.refuses(["run", examples / "v1.0.0" / "add_invalid_manifest"], MANIFEST, "line 3")
