"""onert's settings, from the environment and from packages, as seen in the trace of a C program."""

import json
from ctypes import c_size_t
from pathlib import Path

import numpy as np
import pytest
from cli_support import pack
from nnfw import ERROR, Session
from oracle import assert_close
from package_support import package_files
from train_support import Network, floats, forward

pytest_plugins = ["nnfw_fixtures"]

VALUES = floats((1, 6))
EXPECTED = forward(Network().parameters(), VALUES)[1].ravel()


@pytest.fixture
def package(tmp_path):
    """Writes two dense layers with a tanh between them, and a config file."""

    def write(config=""):
        for name, content in package_files([pack(Network().model())], [config]).items():
            path = tmp_path / "package" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return tmp_path / "package"

    return write


@pytest.fixture
def traced(program, package, tmp_path):
    """Checks a run's result, and gives the backend of each node that led a step."""

    def run(config="", **settings):
        found, _ = program(package(config), VALUES, tmp_path, TRACING_MODE=1, **settings)
        assert_close(found, EXPECTED, 0, str(settings))
        events = json.loads((tmp_path / "trace.chrome.json").read_text())["traceEvents"]
        nodes = (event for event in events if event["name"] not in {"upload", "download"})
        return {event["args"]["node"]: event["cat"] for event in nodes}

    return run


@pytest.mark.parametrize(
    ("settings", "first", "last"),
    [
        ({}, "cpu", "cpu"),
        ({"BACKENDS": "trix;acl_neon;acl_cl"}, "cpu", "cpu"),
        ({"BACKENDS": "srcn;ruy;xnnpack", "EXECUTOR": "Parallel"}, "cpu", "cpu"),
        ({"BACKENDS": "acl_cl;cpu", "EXECUTOR": "Dataflow"}, "opencl", "opencl"),
        ({"BACKENDS": "cpu", "OP_BACKEND_ALLOPS": "reference"}, "reference", "reference"),
        ({"BACKENDS": "acl_cl", "DISABLE_COMPILE": 1}, "reference", "reference"),
        ({"OP_BACKEND_FullyConnected": "reference"}, "reference", "reference"),
        ({"OP_BACKEND_FullyConnected": "reference", "OP_BACKEND_MAP": "2=cpu"}, "reference", "cpu"),
        ({"OP_BACKEND_MAP": "0=acl_cl;2=trix;99=cpu"}, "opencl", "cpu"),
        ({"CPU_MEMORY_PLANNER": "Bump", "OP_BACKEND_Unknown": "reference"}, "cpu", "cpu"),
    ],
    ids=str,
)
def test_backends_are_chosen_alike_by_environment_and_package(traced, settings, first, last):
    config = "".join(f"{key}={value}\n" for key, value in settings.items())
    for placed in traced(**settings), traced(config):
        assert (placed[0], placed[2]) == (first, last)


def test_a_family_of_operators_is_placed(traced):
    placed = traced(OP_BACKEND_ElementwiseActivation="reference")
    assert placed == {0: "cpu", 1: "reference", 2: "cpu"}


def test_a_call_overrides_the_environment_and_that_the_package(traced, package, monkeypatch):
    assert traced("BACKENDS=reference", BACKENDS="cpu")[0] == "cpu"
    assert (
        traced("OP_BACKEND_FullyConnected=reference", OP_BACKEND_FullyConnected="cpu")[0] == "cpu"
    )
    monkeypatch.setenv("BACKENDS", "trix")
    with Session(package()) as session:
        session.prepare(status=ERROR)
        session.set_available_backends("ruy")
        text = np.zeros(4, np.uint8)
        session.get_config("BACKENDS", text, c_size_t(text.size))
        assert text.tobytes() == b"ruy\0"
        session.prepare()


def test_a_missing_device_is_an_error_only_without_another_backend(program, package, tmp_path):
    def run(**settings):
        return program(package(), VALUES, tmp_path, OCL_ICD_VENDORS=tmp_path, **settings)

    assert "found no device" in run(BACKENDS="acl_cl", status=ERROR)[1]
    assert "found no device" in run(BACKENDS="acl_cl;cpu", ENABLE_LOG=1)[1]
    for settings in {"OP_BACKEND_ALLOPS": "acl_cl"}, {"OP_BACKEND_MAP": "0=acl_cl"}:
        found, printed = run(FP16_ENABLE=1, **settings)
        assert_close(found, EXPECTED, 0, str(settings))
        assert not printed


def test_half_precision_is_opencls(program, package, tmp_path):
    found, _ = program(package(), VALUES, tmp_path, BACKENDS="acl_cl", FP16_ENABLE=1)
    assert 1e-5 < np.abs(found - EXPECTED).max() < 1e-2


@pytest.mark.parametrize(
    "setting", ["EXECUTOR=Fastest", "NUM_THREADS=many", "OP_BACKEND_MAP=0:cpu", "BACKENDS=trix"]
)
def test_a_wrong_value_is_named(program, package, tmp_path, setting):
    key, value = setting.split("=")
    assert value in program(package(), VALUES, tmp_path, ERROR, **{key: value})[1]


def test_threads_are_as_many_as_set(package):
    before = len(list(Path("/proc/self/task").iterdir()))
    with Session(package("NUM_THREADS=5")) as session:
        session.prepare()
        assert len(list(Path("/proc/self/task").iterdir())) == before + 4


def test_the_scheduler_places_by_the_costs_that_profiling_wrote(traced, tmp_path):
    path = tmp_path / "tarsia_costs.json"
    assert traced(BACKENDS="reference;cpu", PROFILING_MODE=1)[0] == "reference"
    table = json.loads(path.read_text())
    for slow, quick in ("cpu", "reference"), ("reference", "cpu"):
        for entry in table["costs"]:
            time = 10**6 if entry["backend"] == slow else 1
            entry["times"] = [[size, time] for size, _ in entry["times"]]
        path.write_text(json.dumps(table))
        assert traced(BACKENDS="reference;cpu", USE_SCHEDULER=1)[0] == quick


def test_diagnostics_go_to_the_workspace_and_only_on_request(program, package, tmp_path):
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    program(package(), VALUES, workspace, TRACING_MODE="OFF")
    assert not list(workspace.iterdir())
    settings = {"WORKSPACE_DIR": workspace, "GRAPH_DOT_DUMP": 2, "TRACING_MODE": 1}
    program(package(), VALUES, tmp_path, **settings)
    names = ["after_lower_subg-0.dot", "before_lower_subg-0.dot", "trace.chrome.json"]
    assert sorted(path.name for path in workspace.iterdir()) == names
    assert all("fully_connected" in (workspace / name).read_text() for name in names)


@pytest.mark.parametrize(
    ("named", "expected"),
    [("inner", "work/inner"), ("{}", "work"), ("..", "work"), ("inner/../..", "work")],
)
def test_a_package_writes_only_inside_the_working_folder(
    program, package, tmp_path, named, expected
):
    (tmp_path / "work" / "inner").mkdir(parents=True)
    config = f"TRACING_MODE=1\nworkspace_dir={named.format(tmp_path)}"
    program(package(config), VALUES, tmp_path / "work")
    assert [path.parent for path in tmp_path.rglob("trace.chrome.json")] == [tmp_path / expected]
