"""Real ONNX models agree with ONNX Runtime. tarsia.versus.agreement explains the tolerances."""

import json
import subprocess
import sys

import numpy as np
import pytest
from session import library
from tarsia.versus.agreement import rms_distance
from tarsia.versus.onnx_peer import expected_outputs

from bench.libtarsia import Options, Session, input_shapes
from bench.onnx_agreement import Oracle
from bench.onnx_models import FURTHER_MODELS, MODELS
from bench.speed_set import ROOT

pytestmark = pytest.mark.usefixtures("binary", "corpus")

BY_NAME = {model.name: model for model in MODELS + FURTHER_MODELS}
CASES = [(name, size) for name, model in BY_NAME.items() for size in range(len(model.inputs))]


def tarsia_outputs(model, values, threads=1):
    options = Options(threads=threads, backends=b"cpu", shape_count=len(values))
    options.shapes = input_shapes([value.shape for value in values])
    with Session(library(), model.path(), options) as session:
        session.set_inputs(values)
        session.run()
        return session.outputs()


@pytest.mark.parametrize(("name", "size"), CASES)
def test_agrees_with_onnx_runtime(name, size):
    model = BY_NAME[name]
    values = model.inputs[size]()
    oracle = Oracle(model, values)
    for threads in 1, 2:
        assert oracle.objection(tarsia_outputs(model, values, threads)) is None, threads


@pytest.mark.parametrize("size", [0, 1])
def test_quantized_minilm_is_as_near_to_its_original_as_on_onnx_runtime(size):
    """Its correct runs are so far apart that agreement alone would let a small fault pass."""
    model = BY_NAME["minilm_quantized"]
    values = model.inputs[size]()
    (original,) = expected_outputs(BY_NAME["minilm"].path(), values)
    (theirs,) = expected_outputs(model.path(), values)
    (ours,) = tarsia_outputs(model, values)
    # ONNX Runtime's own distances, with and without its optimisations, differ by up to a tenth.
    assert rms_distance(ours, original) <= 1.25 * rms_distance(theirs, original)


def test_every_onnx_file_of_the_corpus_is_listed(corpus):
    listed = {model.path() for model in MODELS}
    assert set((corpus / "models").rglob("*.onnx")) - listed == set()


@pytest.mark.parametrize("name", ["mnist", "squeezenet_fp16", "shufflenet_v2_int8"])
def test_oracle_objects_to_wrong_outputs(name):
    model = BY_NAME[name]
    values = model.inputs[0]()
    oracle = Oracle(model, values)
    (right,) = expected_outputs(model.path(), values)
    assert oracle.objection([right]) is None
    for wrong in np.roll(right, 1), np.full_like(right, np.nan), right[0], right.astype(float):
        assert oracle.objection([wrong])


def test_benchmark_reports_ratios(binary, tmp_path):
    command = [sys.executable, "-m", "bench.onnx_speed", "mnist", "ultraface", "--threads", "1"]
    command += ["--duration", "0", "--build", binary.parent, "--json", tmp_path / "onnx.json"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    document = json.loads((tmp_path / "onnx.json").read_text())
    rows = {model["name"]: model["threads"]["1"] for model in document["models"]}
    assert set(rows) == {"mnist", "ultraface"}
    ratios = [row["onnxruntime"]["median_ms"] / row["tarsia"]["median_ms"] for row in rows.values()]
    summary = document["threads"]["1"]
    assert summary["geometric_mean"] == pytest.approx(np.sqrt(np.prod(ratios)))
    assert summary["lowest"] == pytest.approx(min(ratios))
    assert f"lowest {min(ratios):.2f} ({summary['lowest_model']})" in result.stdout
