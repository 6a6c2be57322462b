"""Builds projects outside the tree, against an installation."""

import subprocess
from pathlib import Path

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


def exported_names(library):
    table = "--dynamic" if library.suffix == ".so" else "--extern-only"
    listing = call("nm", table, "--defined-only", "--format=just-symbols", library).stdout
    return {line for line in listing.split() if not line.endswith(":")}
