"""The ways in which pip installs the package, each into a clean environment."""

import os
import shutil
import sys
import zipfile

import numpy as np
import pytest
from installation import EXAMPLES, call
from python_support import assert_product, dense, rows

ROOT = EXAMPLES.parent
SCRIPT = """
import sys, numpy, tarsia
assert tarsia.__file__.startswith(sys.prefix), tarsia.__file__
model = tarsia.load("model.onnx", backends=sys.argv[1])
assert sys.argv[1] in {step.backend for step in model.plan().steps}
numpy.save("python.npy", model.run(numpy.load("input.npy")))
"""


@pytest.fixture(autouse=True)
def _no_checkout(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def install(folder, *arguments, **variables):
    """Gives the new environment's folder of programs."""
    call(sys.executable, "-m", "venv", "--without-pip", folder / "environment")
    programs = folder / "environment" / "bin"
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    call(*pip, "install", "--no-compile", *arguments, cwd=folder, env=os.environ | variables)
    return programs


def check_runs(programs, folder, backend="cpu"):
    (folder / "model.onnx").write_bytes(dense())
    np.save(folder / "input.npy", rows(1))
    call(programs / "python", "-c", SCRIPT, backend, cwd=folder)
    options = ("-i", "input.npy", "-o", "outputs", "--backend", backend)
    result = call(programs / "tarsia", "run", "model.onnx", *options, cwd=folder)
    assert result.stderr == ""
    for name in ("python.npy", "outputs/0.npy"):
        assert_product(np.load(folder / name), rows(1))


def test_wheel_from_the_source_archive(tmp_path):
    # This makes the archive, and then the wheel from nothing but the archive.
    call(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("tarsia-*-cp311-abi3-*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {"tarsia/py.typed", "tarsia/_core.pyi", "tarsia/_core.abi3.so"} <= set(names)
    assert not [name for name in names if name.endswith((".h", ".a", ".cmake", ".pyc"))]

    programs = install(tmp_path, wheel)
    check_runs(programs, tmp_path)
    check_runs(programs, tmp_path, "opencl")


def test_git_url_on_a_machine_without_the_optional_libraries(tmp_path):
    # A repository of the working tree, which may differ from the last commit.
    ignored = shutil.ignore_patterns(".*", "build", "__pycache__")
    repository = shutil.copytree(ROOT, tmp_path / "repository", ignore=ignored)
    git = ("git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.org")
    call(*git, "init")
    call(*git, "add", ".")
    call(*git, "commit", "--no-gpg-sign", "--message", "All")

    # No library or header is found under an empty root. Unoptimised, the build is much shorter.
    settings = {
        "CMAKE_FIND_ROOT_PATH": tmp_path / "nothing",
        "CMAKE_FIND_ROOT_PATH_MODE_LIBRARY": "ONLY",
        "CMAKE_C_FLAGS_DEBUG": "-DTARSIA_NO_FORCED_EXPANSION",
    }
    programs = install(
        tmp_path,
        f"git+{repository.as_uri()}",
        SKBUILD_CMAKE_BUILD_TYPE="Debug",
        CMAKE_ARGS=" ".join(f"-D{name}={value}" for name, value in settings.items()),
    )
    shutil.rmtree(repository)
    check_runs(programs, tmp_path)

    arguments = ("run", "model.tflite", "-i", "images/bag.png")
    result = call(programs / "tarsia", *arguments, cwd=EXAMPLES / "fashion-mnist", status=1)
    assert "libpng" in result.stderr
