"""Cold starts and peak memory, each measured in a process of its own."""

import json
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

Opened = TypeVar("Opened")

WARM_RUNS = 3


@dataclass(frozen=True)
class Start:
    cold_start_ms: float  # opening the model, and its first run
    setup_ms: float  # the cold start less one warm run
    peak_bytes: int


def resident_bytes(kind: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(kind))


def measure_start(
    open_model: Callable[[], Opened], prepare: Callable[[Opened], Callable[[], object]]
) -> dict[str, float]:
    """In a fresh process, after its imports: the fields that `tarsia bench --json` has for a start.

    `prepare` is not timed, and gives the function that runs the model.
    """
    imported = resident_bytes("VmRSS")
    start = time.perf_counter()
    opened = open_model()
    opening = time.perf_counter() - start
    run = prepare(opened)
    runs = []
    for _ in range(1 + WARM_RUNS):
        start = time.perf_counter()
        run()
        runs.append(time.perf_counter() - start)
    return {
        "cold_start_ms": 1e3 * (opening + runs[0]),
        "median_ms": 1e3 * median(runs[1:]),
        "peak_rss_bytes": resident_bytes("VmHWM") - imported,
    }


def report_of(command: Sequence[object], folder: Path | None = None) -> Any:
    """The JSON that a command prints."""
    words = [str(word) for word in command]
    return json.loads(subprocess.run(words, cwd=folder, capture_output=True, check=True).stdout)


def summarise(reports: Sequence[Any]) -> Start:
    setups = [max(report["cold_start_ms"] - report["median_ms"], 1e-3) for report in reports]
    return Start(
        median(report["cold_start_ms"] for report in reports),
        median(setups),
        max(report["peak_rss_bytes"] for report in reports),
    )


def start_interleaved(
    commands: Sequence[Sequence[object]], count: int, folder: Path | None = None
) -> list[Start]:
    """Runs the commands in turn, `count` times. Each prints a report as measure_start's."""
    rounds = [[report_of(command, folder) for command in commands] for _ in range(count)]
    return [summarise(reports) for reports in zip(*rounds, strict=True)]
