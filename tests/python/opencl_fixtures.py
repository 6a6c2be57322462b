"""Fixtures of the OpenCL tests."""

import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def plugin(binary):
    path = binary.parent / "lib" / "libtarsia-opencl.so"
    if not path.is_file():
        pytest.fail(f"{path} does not exist: run make", pytrace=False)
    return path


@pytest.fixture(scope="session")
def watch_library(build_interposed):
    return build_interposed("opencl_watch.c", "watch.so", "-Wl,--no-as-needed", "-lOpenCL")


class Watch:
    """Sees the calls that reach the driver: see opencl_watch.c."""

    def __init__(self, library, folder):
        self.library = library
        self.log, self.source_log = folder / "calls", folder / "calls.sources"

    def start(self, **settings):
        """The environment variables for one run."""
        self.log.write_text("")
        self.source_log.write_text("")
        chosen = {f"WATCH_{name.upper()}": value for name, value in settings.items()}
        return {"LD_PRELOAD": self.library, "WATCH_LOG": self.log, **chosen}

    def calls(self, name):
        """The size that each call was about."""
        lines = map(str.split, self.log.read_text().splitlines())
        return [int(size) for called, size in lines if called == name]

    def count(self, name):
        return len(self.calls(name))


@pytest.fixture
def watch(watch_library, tmp_path):
    return Watch(watch_library, tmp_path)


class Oclgrind:
    """A simulated device that checks every access, barrier and call of the API."""

    def __init__(self, runtime, folder):
        self.log = folder / "oclgrind.log"
        self.variables = {
            "LD_PRELOAD": runtime,
            "OCLGRIND_LOG": self.log,
            # Oclgrind lacks an intrinsic that inlining makes, and should see the source as written.
            "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
            "OCLGRIND_CHECK_API": 1,
            "OCLGRIND_DATA_RACES": 1,
            "OCLGRIND_UNIFORM_WRITES": 1,
            "OCLGRIND_MAX_ERRORS": 3,
        }

    def complaints(self):
        return self.log.read_text()


@pytest.fixture
def oclgrind(tmp_path):
    command = shutil.which("oclgrind")
    if command is None:
        pytest.fail("oclgrind is missing: run scripts/install-packages opencl", pytrace=False)
    # The command only sets the environment, in which its runtime replaces the ICD loader.
    asked = subprocess.run(
        [command, "printenv", "LD_PRELOAD"], capture_output=True, text=True, check=True
    )
    return Oclgrind(asked.stdout.strip(), tmp_path)


@pytest.fixture(scope="session")
def apart(build_interposed):
    """A plug-in that wraps the one at $APART_PLUGIN: see opencl_apart.c."""
    return build_interposed("opencl_apart.c", "apart.so")
