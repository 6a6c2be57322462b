"""Fixtures for what is built outside the tree, against an installation."""

import shutil
import subprocess
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")


def call(*command, status=0, **options):
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def build_project(source, build, prefix):
    settings = (f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={' '.join(WARNINGS)}")
    call("cmake", "-S", source, "-B", build, "-G", "Ninja", *settings)
    call("cmake", "--build", build)
    return build


@pytest.fixture(scope="session")
def prefix(binary, tmp_path_factory):
    """An installation that has been moved since it was made."""
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", binary.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def example_plugin(prefix, tmp_path_factory):
    """The path of the example plug-in, built from a copy of its folder."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLES / "plugin", folder / "source")
    return build_project(source, folder / "build", prefix) / "libtarsia-example.so"
