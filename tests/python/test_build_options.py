"""A build that leaves parts out still links and runs, and names the option for what it lacks."""

import os
from pathlib import Path

import numpy as np
import pytest
from installation import call, exported_names

pytestmark = pytest.mark.options

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "options"
MODEL = ROOT / "examples" / "fashion-mnist" / "model.tflite"
IMAGE = MODEL.parent / "images" / "bag.png"
PARTS = ("TFLITE", "ONNX", "TRAINING", "QUANTIZE", "CPU_BACKEND", "PLUGINS", "PACKAGES")


def build(*parts):
    """Builds only these parts, unoptimised, and returns a function that runs the command."""
    settings = [f"-DTARSIA_{part}={part in parts}" for part in PARTS]
    settings += ["-DCMAKE_BUILD_TYPE=None", *os.environ.get("CMAKE_FLAGS", "").split()]
    call("cmake", "--preset", "release", "-B", BUILD, *settings, cwd=ROOT)
    call("cmake", "--build", BUILD, "--target", "tarsia_command", "tarsia_shared")
    # Not even code that nothing calls may need what is left out.
    whole = (BUILD / "tarsia.o", "-lm", "-lzip", "-lcjson", "-o", BUILD / "whole.so")
    call("cc", "-shared", "-pthread", "-Wl,--no-undefined", *whole)
    return lambda *arguments, status=0: call(BUILD / "tarsia", *arguments, status=status)


def assert_same_as_reference(small, tarsia, folder, *arguments):
    small("run", *arguments, "-o", folder / "small")
    tarsia("run", *arguments, "-o", folder / "whole", "--backend", "reference")
    expected = np.load(folder / "whole" / "0.npy")
    np.testing.assert_array_equal(np.load(folder / "small" / "0.npy"), expected)


def test_tflite_alone_runs_and_refuses_the_rest(tarsia, binary, corpus, tmp_path):
    small = build("TFLITE")
    assert_same_as_reference(small, tarsia, tmp_path, MODEL, "-i", IMAGE)
    libraries = (folder / "lib" / "libtarsia.so" for folder in (BUILD, binary.parent))
    assert exported_names(next(libraries)) == exported_names(next(libraries))

    data = tmp_path / "data.npy"
    np.save(data, np.zeros((2, 28, 28, 1), np.float32))
    written = ("--data", data, "-o", tmp_path / "new.tflite")
    refusals = {
        "TARSIA_ONNX": ("inspect", corpus / "models/winml/mnist.onnx"),
        "TARSIA_PACKAGES": ("inspect", tmp_path),
        "TARSIA_CPU_BACKEND": ("run", MODEL, "-i", IMAGE, "--backend", "cpu"),
        "TARSIA_PLUGINS": ("run", MODEL, "-i", IMAGE, "--backend", "opencl"),
        "TARSIA_TRAINING": ("train", MODEL, *written, "--targets", data),
        "TARSIA_QUANTIZE": ("quantize", MODEL, *written),
    }
    for option, arguments in refusals.items():
        assert f"{option}=ON" in small(*arguments, status=1).stderr
    assert "adam" in tarsia("operators").stdout
    assert "adam" not in small("operators").stdout


def test_onnx_alone_runs(tarsia, corpus, tmp_path):
    small = build("ONNX")
    model = corpus / "models/winml/mnist.onnx"
    data = tmp_path / "digit.npy"
    np.save(data, np.random.default_rng(0).random((1, 1, 28, 28), np.float32))
    assert_same_as_reference(small, tarsia, tmp_path, model, "-i", data)
    assert "TARSIA_TFLITE=ON" in small("inspect", MODEL, status=1).stderr


def test_a_build_with_no_part_links():
    assert "conv_2d" in build()("operators").stdout


# The fast kernels take long to compile. test_cortex_m.py builds them without the other parts.
@pytest.mark.parametrize("part", ["TRAINING", "TFLITE", "ONNX", "QUANTIZE", "PLUGINS", "PACKAGES"])
def test_any_one_part_can_be_left_out(part):
    small = build(*(other for other in PARTS if other not in (part, "CPU_BACKEND")))
    assert ("adam" in small("operators").stdout) == (part != "TRAINING")


def test_an_unknown_operator_stops_the_configuration(tmp_path):
    result = call("cmake", "-S", ROOT, "-B", tmp_path, "-DTARSIA_OPERATORS=add,conv2d", status=1)
    assert "found conv2d" in " ".join(result.stderr.split())
