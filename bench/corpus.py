"""Times every model of the corpus beside LiteRT on one thread, and names its costly kernels."""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

# NumPy's BLAS would otherwise start a third pool of threads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from numpy.typing import NDArray
from tarsia.versus.timing import time_interleaved

from bench.arguments import add_shared
from bench.entries import Entry, Peer, model_files, read_entries
from bench.libtarsia import Options, Session, TarsiaError, input_shapes, load_library

# A kernel that takes this share of a model's time should be a fast one.
COSTLY_SHARE = 0.02


def costly_plain_kernels(binary: Path, entry: Entry, values: Sequence[NDArray[Any]]) -> list[str]:
    """Those that the reference backend runs."""
    command: list[str | Path] = [binary, "bench", entry.path, "--threads", "1", "--profile"]
    command += ["--runs", "20", "--json"]
    command += ["--signature", entry.signature] if entry.signature else []
    with tempfile.TemporaryDirectory() as folder:
        for number, value in enumerate(values):
            np.save(f"{folder}/{number}.npy", value)
            command += ["-i", f"{folder}/{number}.npy"]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    kernels = json.loads(output)["kernels"]
    total = sum(kernel["ms"] for kernel in kernels)
    return [
        f"{kernel['kernel']} {kernel['ms'] / total:.0%}"
        for kernel in kernels
        if kernel["backend"] == "reference" and kernel["ms"] > COSTLY_SHARE * total
    ]


def compare(library: ctypes.CDLL, entry: Entry, arguments: argparse.Namespace) -> float | None:
    """Prints the entry's row, and gives LiteRT's time over ours."""
    try:
        peer = Peer(entry)
    except (ValueError, RuntimeError):
        print(f"| {entry.name} | | | | LiteRT cannot run it |")
        return None
    values = peer.noise(np.random.default_rng(0))
    peer.set_inputs(values)
    options = Options(threads=1, signature=entry.signature.encode() if entry.signature else None)
    options.shapes, options.shape_count = input_shapes(entry.shapes), len(entry.shapes)
    with Session(library, entry.path, options) as session:
        session.set_inputs(values)
        ours, theirs = time_interleaved([session.run, peer.invoke], arguments.duration)
    ratio = theirs.median_ms / ours.median_ms
    plain = ", ".join(costly_plain_kernels(arguments.build / "tarsia", entry, values))
    cells = [entry.name, f"{ours.median_ms:.4f}", f"{theirs.median_ms:.4f}", f"{ratio:.2f}", plain]
    print("|", " | ".join(cells), "|", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.corpus", description=__doc__)
    add = parser.add_argument
    add("--duration", type=float, default=1, help="seconds a model; default: 1")
    add_shared(parser, "words", "--build", "--corpus")
    arguments = parser.parse_args()
    library = load_library(arguments.build.resolve() / "lib" / "libtarsia.so")
    entries = [
        entry
        for path in model_files(arguments.corpus / "models")
        if any(word in path.stem for word in arguments.words or [""])
        for entry in read_entries(path)
    ]
    print(f"| model | Tarsia ms | LiteRT ms | ratio | reference kernels over {COSTLY_SHARE:.0%} |")
    print("|---|--:|--:|--:|---|")
    ratios = [ratio for entry in entries if (ratio := compare(library, entry, arguments))]
    if not ratios:
        sys.exit(f"bench: no model in {arguments.corpus} was compared")
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}, least {min(ratios):.2f}.")


if __name__ == "__main__":
    try:
        main()
    except (OSError, TarsiaError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
