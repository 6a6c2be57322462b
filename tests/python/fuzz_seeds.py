"""Keeps the small files that tests build under $TARSIA_SEEDS, where the fuzzers start from."""

import hashlib
import os
from pathlib import Path

# A larger file only has more weights, and slows a fuzzer down.
MOST_BYTES = 16 * 1024

# Each kind is a folder.
KINDS_BY_SUFFIX = {
    ".tflite": "tflite",
    ".circle": "tflite",
    ".onnx": "onnx",
    ".zip": "package",
    ".csv": "problem",
    ".json": "problem",
    ".npy": "inputs",
    ".bmp": "inputs",
    ".jpg": "inputs",
    ".wav": "inputs",
    ".txt": "inputs",
}
# The tests write thousands of arrays that differ only in their numbers.
MOST_INPUTS = 2


def keep(kind, content):
    root = os.environ.get("TARSIA_SEEDS")
    if root and len(content) <= MOST_BYTES:
        folder = Path(root, kind)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha256(content).hexdigest()[:16]).write_bytes(content)


def keep_model(content):
    keep("tflite" if content[4:8] in (b"TFL3", b"CIR0") else "onnx", content)


def read_small(path):
    """None unless it is a small, plain file that can be read."""
    is_plain = not path.is_symlink() and path.is_file() and os.access(path, os.R_OK)
    return path.read_bytes() if is_plain and path.stat().st_size <= MOST_BYTES else None


def keep_package(folder):
    """In the form that tests/fuzz/fuzz_package.c reads."""
    names = "metadata/MANIFEST", "metadata/0.cfg", "0.tflite", "1.tflite", "2.tflite"
    keep("package", b"<file>".join(read_small(folder / name) or b"" for name in names))


def keep_files(folder, with_inputs):
    inputs = 0
    for path in sorted(folder.glob("*")):
        kind = KINDS_BY_SUFFIX.get(path.suffix)
        inputs += kind == "inputs"
        is_wanted = kind != "inputs" or (with_inputs and inputs <= MOST_INPUTS)
        if path.name == "package":
            keep_package(path)
        elif kind and is_wanted and (content := read_small(path)):
            keep(kind, content)
