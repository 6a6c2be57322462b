"""A full disk or a kill during any write leaves the old file whole."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cli_support import editable
from conftest import ROOT
from model_builder import Node, Tensor, variable
from picture_support import puppet, write_picture
from train_support import Network, samples

pytest_plugins = ["cli_workspace"]

TRAIN = "train model.tflite --data x.npy --targets y.npy"
BOXES = "-i boxes.npy -i scores.npy"
# Each way of writing, by the words that lead to it. What it writes is "out", or lies in it.
COMMAND = [
    "run model.tflite -i one.npy -o out",
    "run model.tflite -i one.npy --dump out",
    "run model.tflite -i x.npy --stream -o out",
    f"run detector.tflite -i photos/a.png {BOXES} --draw out",
    f"run detector.tflite -i photos {BOXES} --draw out",
    f"run detector.tflite -i photos {BOXES} -o out",
    "inspect model.tflite --dot out",
    "bench model.tflite --runs 1 --trace out",
    "plan model.tflite -o out",
    "plan model.tflite --html out",
    "plan model.tflite --target litert-micro -o out",
    "plan five.csv -o out",
    "plan two-streams.json -o out",
    "quantize model.tflite --data x.npy -o out",
]
TRAINING = [f"{TRAIN} -o out", f"{TRAIN} --gradients out", f"{TRAIN} --checkpoint out --epochs 1"]
LIBRARY = [
    "run model.tflite -i one.npy --weight-cache out",
    "measure relu.tflite --costs out",
    "quantize model.tflite --data x.npy --save-ranges out",
]
CALLERS = ["python save", "python export", "nnfw checkpoint", "nnfw circleplus"]
WRITERS = COMMAND + TRAINING + LIBRARY + CALLERS

# Python starts by ignoring the signal.
PRELUDE = """
import os, signal, sys
if os.environ["DISK_FAULT"] == "killed":
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
"""
SCRIPTS = {
    "python": """
import tarsia
getattr(tarsia.Trainer("model.tflite", threads=1), sys.argv[1])("out")
""",
    "nnfw": """
import numpy as np
from nnfw import Session, TrainInfo
with Session("model.tflite") as session:
    session.train_set_traininfo(TrainInfo(0.01, 4, 2, 1, 2, -1))
    session.train_prepare()
    x, y = np.zeros((4, 6), np.float32), np.zeros((4, 3), np.float32)
    session.train_set_input(0, x, None)
    session.train_set_expected(0, y, None)
    session.train(1)
    getattr(session, f"train_export_{sys.argv[1]}")("out")
""",
}
# Less than any of the files, and enough for what a stream keeps aside.
LIMIT_BYTES = 40


@pytest.fixture(scope="session")
def failing_disk(build_interposed):
    return build_interposed("failing_disk.c", "failing_disk.so")


@pytest.fixture
def files(space):
    x, y = samples(3)
    boxes, scores = np.float32([[[0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1]]]), np.float32([[0.9, 0.8]])
    space.model(Network().model())
    space.write("relu.tflite", editable([Node("RELU", [variable(x)], Tensor(np.float32))]))
    space.write("detector.tflite", puppet((1, 8, 8, 3), boxes, scores))
    for name, array in {"x": x, "y": y, "one": x[:1], "boxes": boxes, "scores": scores}.items():
        space.write(f"{name}.npy", array)
    write_picture(space, "photos/a.png", 8, 8)
    for path in (ROOT / "examples" / "plans").iterdir():
        space.write(path.name, path.read_bytes())
    return space.folder


@pytest.fixture
def attempt(binary, files, failing_disk):
    def run(writer, fault="", **options):
        def limit():
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            if fault in ("full", "killed"):
                resource.setrlimit(resource.RLIMIT_FSIZE, (LIMIT_BYTES, LIMIT_BYTES))

        first, *words = writer.split()
        command = [binary, first, *words]
        if first in SCRIPTS:
            command = [sys.executable, "-B", "-c", PRELUDE + SCRIPTS[first], *words]
        modules = os.pathsep.join(sys.path)
        settings = {"LD_PRELOAD": str(failing_disk), "DISK_FAULT": fault, "PYTHONPATH": modules}
        settings["TARSIA_BINARY"] = str(binary)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.run(
            command, cwd=files, env=os.environ | settings, preexec_fn=limit, text=True, **options
        )

    return run


def snapshot(folder):
    """A file that is replaced has another inode, even if its bytes are the same."""
    paths = filter(Path.is_file, folder.rglob("*"))
    return {path: (path.stat().st_ino, path.read_bytes()) for path in paths}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_fault_leaves_the_old_file(attempt, files, writer):
    first = attempt(writer)
    assert first.returncode == 0, first.stderr
    # Otherwise these two would have nothing new to write.
    writer = writer.replace("--epochs 1", "--epochs 2")
    if "--weight-cache" in writer:
        os.truncate(files / "out", 100)
    old = snapshot(files)

    for fault, cause in ("full", "File too large"), ("late", "No space left on device"):
        result = attempt(writer, fault)
        assert result.returncode == 1, fault
        assert cause in result.stderr
        assert snapshot(files) == old, fault

    if writer in COMMAND:
        assert attempt(writer, "terminated").returncode == -signal.SIGTERM
        assert snapshot(files) == old

    assert attempt(writer, "killed").returncode == -signal.SIGXFSZ
    after = snapshot(files)
    assert {path: after[path] for path in old} == old
    assert [len(after[path][1]) for path in after.keys() - old.keys()] == [LIMIT_BYTES]


@pytest.mark.parametrize("writer", [COMMAND[-1], LIBRARY[-1], "python save"])
def test_a_private_file_stays_private(attempt, files, writer):
    (files / "out").touch(0o600)
    assert attempt(writer).returncode == 0
    assert (files / "out").read_bytes()
    assert (files / "out").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("writer", [COMMAND[-1], LIBRARY[-1]])
def test_a_pipe_is_not_replaced(attempt, files, writer):
    attempt(writer)
    expected = (files / "out").read_bytes()
    (files / "out").unlink()
    os.mkfifo(files / "out")
    with os.fdopen(os.open(files / "out", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        assert attempt(writer).returncode == 0
        assert pipe.read() == expected


@pytest.mark.parametrize("form", ["", "--json"])
@pytest.mark.parametrize(
    "words",
    [
        "run model.tflite -i one.npy",
        "run model.tflite -i x.npy --stream",
        f"run detector.tflite -i photos {BOXES}",
        "compare model.tflite -i one.npy",
        "inspect model.tflite",
        "bench model.tflite --runs 1",
        "plan model.tflite",
        "plan five.csv",
        "quantize model.tflite --data x.npy -o out",
        TRAIN,
        "operators",
        "--manual",
    ],
)
def test_a_full_disk_under_stdout_is_an_error(attempt, words, form):
    with Path("/dev/full").open("w") as full:
        result = attempt(f"{words} {form}", stdout=full)
    assert result.returncode == 1
    assert result.stderr == "tarsia: cannot write to standard output: No space left on device\n"
