"""`python -m tarsia.versus`. No test depends on which runtime is the faster."""

import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tarsia
from subgraphs import Model
from tarsia.versus.agreement import compare_output
from tarsia.versus.comparison import Request, compare
from tarsia.versus.report import MIB, Figures, judge

FASHION = Path(__file__).resolve().parents[2] / "examples" / "fashion-mnist" / "model.tflite"
QUICKLY = ("--duration", "0", "--starts", "1")
VALUES = np.linspace(-10, 10, 21, dtype=np.float32)


def versus(*arguments, status=0, without=None):
    """`without` names a package that then cannot be imported."""
    start = ["-m", "tarsia.versus"]
    if without:
        code = f"import runpy, sys; sys.modules['{without}'] = None; "
        start = ["-c", code + "runpy.run_module('tarsia.versus', run_name='__main__')"]
    command = [sys.executable, *start, *QUICKLY, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(Path(tarsia.__file__).parents[1])}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


@pytest.fixture
def difference_model(tmp_path):
    model = Model()
    first, second = model.main.input(shape=(-1, 3)), model.main.input(shape=(-1, 3))
    model.main.returns(model.main.apply("SUB", first, second, shape=(-1, 3)))
    (tmp_path / "model.tflite").write_bytes(model.pack())
    return tmp_path / "model.tflite"


def test_text_has_every_figure_and_a_verdict():
    text = versus(FASHION, without="onnxruntime").stdout
    for part in "beside LiteRT", "int8[1, 28, 28, 1], noise", ": agrees", "Should you switch?":
        assert part in text
    for label in "latency, ms", "cold start, ms", "peak memory, MiB":
        (line,) = [line for line in text.splitlines() if line.startswith(label)]
        assert len([float(word) for word in line.removeprefix(label).split()]) == 2


def test_onnx_model_is_compared_with_onnx_runtime(corpus):
    path = corpus / "models" / "yunet" / "yunet_n_dynamic.onnx"
    arguments = path, "--json", "--threads", 2, "--shape", "2x3x64x96"
    report = json.loads(versus(*arguments, without="ai_edge_litert").stdout)
    assert (report["peer_name"], report["threads"]) == ("ONNX Runtime", 2)
    assert [port["form"] for port in report["inputs"]] == ["float32[2, 3, 64, 96]"]
    assert {output["agrees"] for output in report["outputs"]} == {True}
    assert min(*report["tarsia"].values(), *report["peer"].values()) > 0
    assert report["verdict"]["reason"].startswith("Outputs agree")


def test_files_are_what_is_run_and_peaks_count_the_tensors(difference_model, tmp_path):
    rows = 2**20
    np.save(tmp_path / "first.npy", np.full((rows, 3), 9, np.float32))
    np.save(tmp_path / "second.npy", np.asfortranarray([[1, 2, 3]], np.float32))
    inputs = "-i", f"tensor_0={tmp_path}/first.npy", "-i", f"1={tmp_path}/second.npy"
    report = json.loads(versus(difference_model, "--json", *inputs).stdout)
    (output,) = report["outputs"]
    assert (output["largest_value"], output["largest_difference"]) == (8, 0)
    for side in "tarsia", "peer":
        assert report[side]["peak_bytes"] > 0.9 * 2 * rows * 3 * 4


def test_unsupported_operators_are_named_even_without_a_peer(corpus):
    (path,) = corpus.rglob("FillFrom.tflite")
    report = json.loads(versus(path, "--json", without="ai_edge_litert").stdout)
    (unsupported,) = report["unsupported"]
    assert "FillFrom" in unsupported
    assert (report["verdict"]["answer"], report["tarsia"]) == ("no", None)


def test_operators_are_judged_at_the_given_shapes(corpus):
    (path,) = corpus.glob("models/*/ocr_dr.tflite")
    assert tarsia.load(path).unsupported
    report = json.loads(versus(path, "--json").stdout)
    assert report["unsupported"] == []
    assert report["verdict"]["reason"].startswith("Outputs agree")


def test_failure_at_default_sizes_asks_for_real_ones(corpus):
    text = versus(corpus / "models" / "yunet" / "yunet_n_dynamic.onnx").stdout
    for part in "--shape sets the axes [0, 2, 3]", "switch? Unknown.", "Try real sizes":
        assert part in text


def test_missing_peer_is_named_with_the_way_to_install_it():
    assert (
        "pip install ai-edge-litert" in versus(FASHION, status=1, without="ai_edge_litert").stderr
    )


def test_peer_may_be_installed_under_another_name(monkeypatch):
    expected = importlib.metadata.version("ai-edge-litert")
    monkeypatch.setattr(importlib.metadata.Distribution, "discover", lambda **_: iter(()))
    assert compare(Request(FASHION, 1, {}, {}, duration=0, starts=1)).peer_version == expected


def test_shapes_that_cannot_be_run_give_no_figures(difference_model):
    report = json.loads(versus(difference_model, "--json", "--shape", "0=2x5").stdout)
    assert (report["verdict"]["answer"], report["tarsia"]) == ("unknown", None)
    assert "Neither" in report["verdict"]["reason"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--shape", "other=1x3"], 1, "expected the name of an input (tensor_0, tensor_1)"),
        (["--shape", "1x3"], 1, "expected the name of an input"),
        (["--shape", "0=-1x3"], 2, "expected sizes"),
        (["--threads", "0"], 2, "expected a whole number"),
        (["-i", "0={folder}/doubles.npy"], 1, "expected float32 for 'tensor_0', found float64"),
        (["-i", "0={folder}/model.tflite"], 1, "expected a .npy file"),
        (["-i", "0={folder}/absent.npy"], 1, "absent.npy"),
    ],
)
def test_bad_arguments_are_explained(difference_model, tmp_path, arguments, status, message):
    np.save(tmp_path / "doubles.npy", np.zeros((1, 3)))
    arguments = [word.format(folder=tmp_path) for word in arguments]
    assert message in versus(difference_model, *arguments, status=status).stderr


@pytest.mark.parametrize(
    ("found", "expected", "variants", "agrees"),
    [
        (VALUES + 0.009, VALUES, [], True),
        (VALUES + 0.011, VALUES, [VALUES], False),
        (VALUES + 0.5, VALUES, [VALUES - 0.3], True),
        (VALUES + 0.7, VALUES, [VALUES - 0.3], False),
        (VALUES[None], VALUES, [], False),
        (VALUES.astype(np.float64), VALUES, [], False),
        (VALUES[:0], VALUES[:0], [], True),
        (np.float32([1, np.nan]), np.float32([1, np.nan]), [], True),
        (np.float32([1, np.nan]), np.float32([1, 2]), [], False),
        (np.float32([1, 2]), np.float32([1, np.inf]), [], False),
        (np.float32([2, np.inf]), np.float32([1, np.inf]), [], False),
        (np.int64([5000, 3]), np.int64([5001, 3]), [], False),
        (np.uint8([0]), np.uint8([255]), [], False),
        (np.array([True]), np.array([False]), [], False),
    ],
)
def test_outputs_agree_only_within_rounding(found, expected, variants, agrees):
    assert compare_output("y", found, expected, lambda: variants).agrees == agrees


@pytest.mark.parametrize(
    ("expected", "near", "far"), [(VALUES, 20 / 256, 20 / 254), (VALUES.astype(np.int8), 1, 2)]
)
def test_quantised_outputs_may_be_a_step_away(expected, near, far):
    for error, is_quantized, agrees in (near, True, True), (far, True, False), (near, False, False):
        output = compare_output("y", expected + error, expected, list, is_quantized=is_quantized)
        assert output.agrees == agrees


@pytest.mark.parametrize(
    ("ours", "error", "answer", "words"),
    [
        (Figures(5, 5, 5 * MIB), 0, "yes", "runs faster, starts sooner and takes less memory."),
        (Figures(5, 5, 5 * MIB), 1, "no", "the difference in 'y'"),
        (Figures(20, 5, 10 * MIB), 0, "depends", "starts sooner, but runs more slowly."),
        (Figures(10, 10, 20 * MIB), 0, "no", "Tarsia takes more memory."),
        (Figures(10.5, 9.5, 9 * MIB), 0, "depends", "about the same"),
    ],
)
def test_verdict_follows_the_figures(ours, error, answer, words):
    output = compare_output("y", VALUES + error, VALUES, list)
    verdict = judge([output], ours, Figures(10, 10, 10 * MIB))
    assert verdict.answer == answer
    assert words in verdict.reason
    on_noise = judge([output], ours, Figures(10, 10, 10 * MIB), on_noise=True)
    assert on_noise.answer == ("unknown" if error else answer)
