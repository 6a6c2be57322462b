"""Set-up time and peak memory over the speed set, each start in a process of its own."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tarsia.versus.starts import WARM_RUNS, Start, report_of, start_interleaved

from bench.arguments import add_shared
from bench.speed_set import CORPUS, ROOT, ZOO, Model, generate_missing, read_speed_set

MIB = 2**20
LARGE_MODEL_BYTES = 10e6
# A process may take this many times its weights, and this much more besides its working set.
WEIGHT_FACTOR = 1.5
PROCESS_BYTES = 6 * MIB


@dataclass(frozen=True)
class Row:
    model: Model
    ours: Start
    cached: Start
    theirs: Start
    allowed_bytes: float


def weight_bytes(path: Path) -> int:
    """Of the constants at the type that they are computed in."""
    model = schema.Model.GetRootAs(np.memmap(path, np.uint8, "r").data)
    graph = model.Subgraphs(0)
    sizes = {
        tensor.Buffer(): model.Buffers(tensor.Buffer()).DataLength()
        * (2 if tensor.Type() == schema.TensorType.FLOAT16 else 1)
        for tensor in map(graph.Tensors, range(graph.TensorsLength()))
    }
    return int(sum(sizes.values()))


def measure(model: Model, arguments: argparse.Namespace, cache: Path) -> Row:
    common = [model.path, "--threads", arguments.threads, "--json"]
    ours = [arguments.build / "tarsia", "bench", *common, "--warmup", 0, "--runs", WARM_RUNS]
    theirs = [sys.executable, "-m", "bench.litert_start", model.path, arguments.threads]
    commands = [ours, [*ours, "--weight-cache", cache], theirs]
    report_of(commands[1], ROOT)  # writes the cache, and brings the model into memory
    plain, cached, peer = start_interleaved(commands, arguments.starts, ROOT)
    plan = report_of([arguments.build / "tarsia", "plan", *common], ROOT)
    working = plan["arena_bytes"] + plan["io_bytes"] + plan["state_bytes"]
    return Row(
        model,
        plain,
        cached,
        peer,
        WEIGHT_FACTOR * weight_bytes(model.path) + working + PROCESS_BYTES,
    )


def print_row(row: Row) -> None:
    starts = row.ours, row.cached, row.theirs
    cells = [f"{start.setup_ms:.2f}" for start in starts]
    cells += [
        f"{size / MIB:.1f}"
        for size in (row.ours.peak_bytes, row.allowed_bytes, row.theirs.peak_bytes)
    ]
    print("|", " | ".join([row.model.name, *cells]), "|", flush=True)


def print_summary(rows: Sequence[Row]) -> None:
    large = [row for row in rows if row.model.path.stat().st_size > LARGE_MODEL_BYTES]
    plain = geometric_mean(row.ours.setup_ms / row.theirs.setup_ms for row in rows)
    print(f"\nSet-up over LiteRT's, geometric mean: {plain:.2f}.")
    if large:
        cached = [row.cached.setup_ms / row.theirs.setup_ms for row in large]
        print(f"With the cache file, on the {len(large)} models over 10 MB:", end=" ")
        print(f"{geometric_mean(cached):.2f}, and at most {max(cached):.2f}.")
    shares = {row.model.name: row.ours.peak_bytes / row.allowed_bytes for row in rows}
    worst = max(shares, key=shares.__getitem__)
    print(f"Peak over allowed: at most {shares[worst]:.2f} ({worst}).")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.starts", description=__doc__)
    add = parser.add_argument
    add("--threads", type=int, default=1, help="default: 1")
    add("--starts", type=int, default=5, help="of each model on each side; default: 5")
    add_shared(parser, "words", "--build")
    arguments = parser.parse_args()
    words = arguments.words or [""]
    models = [model for model in read_speed_set(CORPUS, ZOO) if any(w in model.name for w in words)]
    if not models or arguments.starts < 1:
        sys.exit("bench: expected at least one model and one start")
    generate_missing(models, CORPUS, ZOO)
    print("| model | set-up, ms | with the cache | LiteRT's | peak, MiB | allowed | LiteRT adds |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for model in models:
            rows.append(measure(model, arguments, Path(folder) / "weights"))
            print_row(rows[-1])
    print_summary(rows)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
