"""scripts/check_layers.py, with the real table, on trees of two files."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NAMED_HEADERS = ("src/backends/backend.h", "src/backends/plugin/plugin.h")


def check(tree, source, include, header):
    for path in (source, header, *NAMED_HEADERS):
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).touch()
    (tree / source).write_text(f"#include <stdio.h>\n#include {include}\n")
    (tree / "docs").mkdir()
    shutil.copy(ROOT / "docs/architecture.md", tree / "docs")
    command = [sys.executable, ROOT / "scripts/check_layers.py", tree]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.returncode, result.stderr


@pytest.mark.parametrize(
    ("source", "include", "header"),
    [
        ("src/ops/a.c", '"ops/b.h"', "src/ops/b.h"),
        ("src/train/a.c", '"base/b.h"', "src/base/b.h"),
        ("src/runtime/a.c", '"quantize/b.h"', "src/quantize/b.h"),
        ("src/schedule/a.c", '"backends/backend.h"', "src/backends/backend.h"),
        ("src/base/a.c", '"tarsia/b.h"', "include/tarsia/b.h"),
        ("cli/a.c", '"b.h"', "cli/b.h"),
        ("cli/commands/run/a.c", '"common/b.h"', "cli/common/b.h"),
    ],
)
def test_accepts_what_the_table_allows(tmp_path, source, include, header):
    assert check(tmp_path, source, include, header) == (0, "")


@pytest.mark.parametrize(
    ("source", "include", "header"),
    [
        ("src/formats/onnx/a.c", '"runtime/b.h"', "src/runtime/b.h"),
        ("src/plan/a.h", '"graph/b.h"', "src/graph/b.h"),
        ("src/schedule/a.c", '"backends/cpu/b.h"', "src/backends/cpu/b.h"),
        ("src/graph/a.c", '"../ops/b.h"', "src/ops/b.h"),
        ("include/tarsia/a.h", '"base/b.h"', "src/base/b.h"),
        ("cli/data/a.c", '"options/b.h"', "cli/options/b.h"),
        ("cli/model/a.c", '"commands/b.h"', "cli/commands/b.h"),
        ("cli/a.c", "<base/b.h>", "src/base/b.h"),
        ("python/extension/a.c", '"../../cli/b.h"', "cli/b.h"),
        ("examples/a.c", '"../src/base/b.h"', "src/base/b.h"),
    ],
)
def test_names_an_include_against_the_layers(tmp_path, source, include, header):
    status, message = check(tmp_path, source, include, header)
    assert status == 1
    assert message.startswith(f"{source}:2: ")
    assert f"may not include {header}" in message


def test_a_new_folder_needs_a_row(tmp_path):
    status, message = check(tmp_path, "src/new/a.c", '"base/b.h"', "src/base/b.h")
    assert (status, message) == (1, "src/new/a.c: its folder has no row in docs/architecture.md\n")
