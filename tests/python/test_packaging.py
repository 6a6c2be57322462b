"""What a C programmer gets: the headers, the libraries, the installed packages and the example."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from installation import EXAMPLES, WARNINGS, call, exported_names
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
HEADERS = sorted((ROOT / "include" / "tarsia").glob("*.h"))
FASHION = EXAMPLES / "fashion-mnist"
IMAGES = sorted((FASHION / "images").glob("*.png"))


def label_of(image):
    return image.stem.replace("-", " ")


@pytest.fixture(scope="module")
def classify(examples):
    return examples / "classify"


@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.name)
@pytest.mark.parametrize("compiler", ["cc -x c -std=c11", "c++ -x c++ -std=c++11"])
def test_header_compiles_alone_and_twice(header, compiler):
    source = f"#include <tarsia/{header.name}>\n" * 2
    include = ROOT / "include"
    call(*compiler.split(), *WARNINGS, "-I", include, "-fsyntax-only", "-", input=source)


@pytest.mark.parametrize("name", ["libtarsia.so", "libtarsia.a"])
def test_library_exports_exactly_what_the_headers_declare(binary, name):
    text = "".join(header.read_text() for header in HEADERS)
    declared = set(re.findall(r"^TARSIA_API\b[^(]*?\b(tarsia_\w+)\(", text, re.MULTILINE))
    assert "tarsia_session_run" in declared
    assert exported_names(binary.parent / "lib" / name) == declared


def test_installed_command_runs(prefix, tarsia):
    assert call(prefix / "bin" / "tarsia", "isas").stdout == tarsia("isas").stdout


def test_demo_prints_each_answer_with_time_and_memory(binary):
    _, *reports = call(EXAMPLES / "demo", binary).stdout.split("\n$ ")
    assert len(reports) == len(IMAGES) > 0
    for image in IMAGES:
        (report,) = (report for report in reports if image.name in report)
        _, answer, rest = report.split("\n", 2)
        assert f" {label_of(image)} " in answer
        assert re.search(r"^time .* ms.*\nmemory .*KiB", rest, re.MULTILINE)


def test_example_classifies_the_bundled_images(classify):
    labels = (FASHION / "labels.txt").read_text().splitlines()
    assert IMAGES
    for image in IMAGES:
        printed = call(classify, FASHION / "model.tflite", image).stdout
        assert printed.startswith(f"class {labels.index(label_of(image))},")


def test_example_trains_a_head_that_the_command_can_run(classify, tarsia, tmp_path):
    trained, image = tmp_path / "halves.tflite", tmp_path / "half.png"
    call(classify.with_name("train"), FASHION / "model.tflite", trained)
    for name, top in ("upper", 0), ("lower", 14):
        pixels = Image.new("L", (28, 28))
        pixels.paste(160, (0, top, 28, top + 14))
        pixels.save(image)
        assert name in tarsia("run", trained, "-i", image, "--top", "1").stdout


def test_example_reports_bad_input(classify, tmp_path):
    model, small = FASHION / "model.tflite", tmp_path / "small.png"
    Image.new("L", (5, 7)).save(small)
    assert "expected 28x28 pixels, found 5x7" in call(classify, model, small, status=1).stderr
    assert "Not a PNG" in call(classify, model, model, status=1).stderr
    assert "small.png" in call(classify, small, small, status=1).stderr


def test_example_builds_with_pkg_config(prefix, classify, tmp_path):
    (description,) = prefix.rglob("tarsia.pc")
    environment = os.environ | {
        "PKG_CONFIG_PATH": str(description.parent),
        "LD_LIBRARY_PATH": str(description.parents[1]),
    }
    flags = call("pkg-config", "--cflags", "--libs", "tarsia", "libpng", env=environment).stdout
    call("cc", EXAMPLES / "classify.c", *shlex.split(flags), "-o", tmp_path / "classify")
    arguments = (FASHION / "model.tflite", IMAGES[0])
    printed = call(tmp_path / "classify", *arguments, env=environment).stdout
    assert printed == call(classify, *arguments).stdout


def test_archive_links_with_its_private_libraries(prefix, classify, tmp_path):
    (description,) = prefix.rglob("tarsia.pc")
    flags = call("pkg-config", "--static", "--cflags", "--libs", description).stdout
    words = shlex.split(flags.replace("-ltarsia", "-l:libtarsia.a"))
    call("cc", EXAMPLES / "classify.c", *words, "-lpng", "-o", tmp_path / "classify")
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata" / "MANIFEST").write_text('{"models": ["model.tflite"]}')
    shutil.copy(FASHION / "model.tflite", tmp_path)
    expected = call(classify, FASHION / "model.tflite", IMAGES[0]).stdout
    for program in classify, tmp_path / "classify":
        assert call(program, tmp_path, IMAGES[0]).stdout == expected
