"""A C program that is built against an installed libnnfw-dev.so."""

import os
import subprocess

import numpy as np
import pytest
from installation import WARNINGS, call
from nnfw import OK, ROOT, link_options


@pytest.fixture(scope="session")
def program(prefix, tmp_path_factory):
    """Runs tests/c/compat/nnfw_run.c in a folder, with settings in its environment."""
    path = tmp_path_factory.mktemp("nnfw") / "nnfw_run"
    source = ROOT / "tests" / "c" / "compat" / "nnfw_run.c"
    options = ("-std=c11", *WARNINGS, "-I", prefix / "include")
    call("cc", *options, source, "-o", path, *link_options(prefix, "nnfw-dev"))

    def run(model, values, folder, status=OK, **settings):
        environment = os.environ | {key: str(value) for key, value in settings.items()}
        result = subprocess.run(
            [path, model],
            input=values.tobytes(),
            capture_output=True,
            cwd=folder,
            env=environment,
            check=False,
        )
        assert result.returncode == status, result.stderr
        return np.frombuffer(result.stdout, np.float32), result.stderr.decode()

    return run
