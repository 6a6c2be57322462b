"""Fixtures that every Python test shares. The tests drive the built command."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import fuzz_seeds
import pytest
from installation import EXAMPLES, build_project, call

ROOT = Path(__file__).resolve().parents[2]
CORPUS = ROOT.parent / "shared" / "corpus"


@pytest.fixture(scope="session")
def binary():
    """The path of the command: $TARSIA_BINARY, or build/tarsia."""
    path = Path(os.environ.get("TARSIA_BINARY", ROOT / "build" / "tarsia")).resolve()
    if not path.is_file():
        pytest.fail(f"{path} does not exist: run make, or set TARSIA_BINARY", pytrace=False)
    return path


@pytest.fixture(scope="session")
def tarsia(binary):
    """Runs the command, and asserts that it succeeds unless check=False.

    Other keywords, such as cwd and env, go to subprocess.run.
    """

    def run(*arguments, check=True, **options):
        command = [str(word) for word in (binary, *arguments)]
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False, **options
        )
        if check:
            assert result.returncode == 0, (
                f"{shlex.join(command)} exited with {result.returncode}:\n{result.stderr}"
            )
        return result

    return run


@pytest.fixture(scope="session")
def corpus():
    """The folder of real models and inputs, which lies beside the repository."""
    if not CORPUS.is_dir():
        message = f"the corpus of real models is not at {CORPUS}"
        if os.environ.get("CI"):
            pytest.fail(message, pytrace=False)
        pytest.skip(message)
    return CORPUS


@pytest.fixture(scope="session")
def isas(tarsia):
    """The names of the instruction sets that this build and this CPU can use."""
    return tarsia("isas").stdout.split()


@pytest.fixture(scope="session", autouse=True)
def _private_caches(tmp_path_factory):
    """Compiled kernels, ours and the driver's, stay out of the user's cache."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(shared / "caches"))
        yield


@pytest.fixture(autouse=True)
def _keep_seeds(request):
    """What the test leaves in its folder."""
    has_folder = "TARSIA_SEEDS" in os.environ and "tmp_path" in request.fixturenames
    folder = request.getfixturevalue("tmp_path") if has_folder else None
    yield
    if folder is not None:
        fuzz_seeds.keep_files(folder, with_inputs=request.path.name.startswith("test_cli_"))


@pytest.fixture(scope="session")
def build_interposed(tmp_path_factory):
    """Compiles a shared library from tests/c/interposed/."""

    def build(source, name, *libraries):
        path = tmp_path_factory.mktemp("interposed") / name
        flags = ["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
        source = ROOT / "tests" / "c" / "interposed" / source
        command = ["cc", *flags, "-I", ROOT / "include", source, "-o", path, "-ldl", *libraries]
        subprocess.run(command, check=True)
        return path

    return build


@pytest.fixture(scope="session")
def prefix(binary, tmp_path_factory):
    """An installation that has been moved since it was made."""
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", binary.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def examples(prefix, tmp_path_factory):
    """The folder of the C examples' programs, built from a copy with the CMake package."""
    folder = tmp_path_factory.mktemp("examples")
    for source in EXAMPLES / "CMakeLists.txt", *EXAMPLES.glob("*.c"):
        shutil.copy(source, folder)
    return build_project(folder, folder / "build", prefix)


@pytest.fixture(scope="session")
def example_plugin(prefix, tmp_path_factory):
    """The path of the example plug-in, built from a copy of its folder."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLES / "plugin", folder / "source")
    return build_project(source, folder / "build", prefix) / "libtarsia-example.so"
