"""Measures what fusion saves in memory and costs in time, over the memory set."""

import argparse
import json
import statistics
import sys
from contextlib import ExitStack
from dataclasses import asdict, dataclass

from tarsia.versus.litert_peer import open_interpreter
from tarsia.versus.timing import paired_ratio, sample_interleaved

from bench import litert
from bench.arguments import add_shared
from bench.libtarsia import (
    FUSION_EPILOGUES,
    MEMORY_MIN,
    Options,
    Session,
    TarsiaError,
    load_library,
)
from bench.machine import processor_name
from bench.speed_set import Model, generate_missing, read_speed_set

# Where a session's memory happens to lie moves its time by a percent or two, so each setting is
# timed in several sessions.
SESSIONS = 5
HEADINGS = (
    "Model",
    "Bound, KiB",
    "Depth-first off",
    "Default",
    "`min`",
    "Default, ms",
    "Default ÷ off",
    "`min` ÷ default",
)


@dataclass(frozen=True)
class Row:
    """Memory is the working set's share of the layerwise bound."""

    name: str
    bound_bytes: int
    off_memory: float
    default_memory: float
    min_memory: float
    min_arena_bytes: int
    default_ms: float
    default_slowdown: float  # against depth-first off
    min_slowdown: float  # against the default

    def cells(self) -> list[str]:
        shares = [
            f"{share:.2f}" for share in (self.off_memory, self.default_memory, self.min_memory)
        ]
        times = [
            f"{self.default_ms:.3g}",
            f"{self.default_slowdown:.3f}",
            f"{self.min_slowdown:.2f}",
        ]
        return [self.name, f"{self.bound_bytes / 1024:,.0f}", *shares, *times]


def measure(model: Model, bound: int, arguments: argparse.Namespace) -> Row:
    library = load_library(arguments.build.resolve() / "lib" / "libtarsia.so")
    inputs = litert.fill_inputs(open_interpreter(model.path, threads=1))
    settings = [
        Options(threads=arguments.threads, fusion=FUSION_EPILOGUES),
        Options(threads=arguments.threads),
        Options(threads=arguments.threads, memory=MEMORY_MIN),
    ]
    blocks: list[list[float]] = [[] for _ in settings]
    for _ in range(SESSIONS):
        with ExitStack() as stack:
            sessions = [
                stack.enter_context(Session(library, model.path, each)) for each in settings
            ]
            for session in sessions:
                session.set_inputs(inputs)
            runs = [session.run for session in sessions]
            samples = sample_interleaved(runs, arguments.duration / SESSIONS)
            for medians, sample in zip(blocks, samples, strict=True):
                medians += map(statistics.median, sample)
            shares = [session.working_set_bytes / bound for session in sessions]
            least_arena = sessions[-1].arena_bytes
    off, default, least = blocks
    return Row(
        name=model.name,
        bound_bytes=bound,
        off_memory=shares[0],
        default_memory=shares[1],
        min_memory=shares[2],
        min_arena_bytes=least_arena,
        default_ms=1e3 * statistics.median(default),
        default_slowdown=paired_ratio(default, off),
        min_slowdown=paired_ratio(least, default),
    )


def summarise(rows: list[Row]) -> dict[str, float]:
    return {
        "off_memory": statistics.geometric_mean(row.off_memory for row in rows),
        "default_memory": statistics.geometric_mean(row.default_memory for row in rows),
        "min_memory": statistics.geometric_mean(row.min_memory for row in rows),
        "default_slowdown": statistics.geometric_mean(row.default_slowdown for row in rows),
        "worst_default_slowdown": max(row.default_slowdown for row in rows),
        "mean_min_slowdown": statistics.mean(row.min_slowdown for row in rows),
        "largest_min_arena_share": max(row.min_arena_bytes / row.bound_bytes for row in rows),
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.memory", description=__doc__)
    add = parser.add_argument
    add("--threads", type=int, default=1, help="default: 1")
    add("--duration", type=float, default=8, help="seconds a model; default: 8")
    add_shared(parser, "words", "--json", "--build", "--corpus", "--zoo")
    return parser.parse_args()


def print_row(cells: list[str]) -> None:
    widths = [28, *map(len, HEADINGS[1:])]
    padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
    print("|", " | ".join(padded), "|", flush=True)


def run(arguments: argparse.Namespace) -> None:
    bounds = {
        model: model.layerwise_bound_bytes
        for model in read_speed_set(arguments.corpus, arguments.zoo)
        if model.layerwise_bound_bytes and any(w in model.name for w in arguments.words or [""])
    }
    if not bounds:
        sys.exit(
            f"bench: no model of the memory set has {' or '.join(arguments.words)} in its name"
        )
    generate_missing(list(bounds), arguments.corpus, arguments.zoo)
    print(f"Working sets as shares of the layerwise bound, and times on {processor_name()}.\n")
    print_row(list(HEADINGS))
    print_row(["---", *["--:"] * (len(HEADINGS) - 1)])
    rows = []
    for model, bound in bounds.items():
        rows.append(measure(model, bound, arguments))
        print_row(rows[-1].cells())
    summary = summarise(rows)
    print(
        "", *(f"{name.replace('_', ' ')}: {value:.3f}" for name, value in summary.items()), sep="\n"
    )
    if arguments.json:
        document = {"models": [asdict(row) for row in rows], **summary}
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except (OSError, TarsiaError) as error:
        sys.exit(f"bench: {error}")
