"""Times functions against each other on a machine whose speed drifts."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

# Short against the drift of clock rate and neighbours' load, long against waking a thread pool.
BLOCK_SECONDS = 0.05
# Each of two contenders goes first twice, however slow the model.
LEAST_ROUNDS = 4
# A spinning thread's CPU time is credited at scheduler ticks, which may be this far apart.
IDLE_PROBE_SECONDS = 0.01
IDLE_PROBES = 200
# Sleeping and reading the clock cost far less than this share of a core; a spinner, far more.
IDLE_LOAD = 0.1


@dataclass(frozen=True)
class Timing:
    median_ms: float
    min_ms: float
    runs: int


def wait_until_idle() -> None:
    """Returns once no thread of this process is spinning."""
    for _ in range(IDLE_PROBES):
        before = time.process_time()
        time.sleep(IDLE_PROBE_SECONDS)
        if time.process_time() - before < IDLE_LOAD * IDLE_PROBE_SECONDS:
            return
    waited = IDLE_PROBES * IDLE_PROBE_SECONDS
    raise TimeoutError(f"a worker thread still spins {waited:g} s after its last run")


def time_block(run: Callable[[], object]) -> list[float]:
    wait_until_idle()
    run()  # untimed: wakes the workers, and refills the caches that the other side has used
    seconds = []
    start = time.perf_counter()
    deadline = start + BLOCK_SECONDS
    while start < deadline:
        run()
        seconds.append(time.perf_counter() - start)
        start = time.perf_counter()
    return seconds


def sample_interleaved(
    contenders: Sequence[Callable[[], object]], duration: float
) -> list[list[list[float]]]:
    """Runs the contenders in alternating blocks for about `duration` seconds in all.

    Gives the seconds of each contender's runs, block by block.
    """
    samples: list[list[list[float]]] = [[] for _ in contenders]
    order = list(range(len(contenders)))
    deadline = time.perf_counter() + duration
    gc.collect()
    while len(samples[0]) < LEAST_ROUNDS or time.perf_counter() < deadline:
        for index in order:
            samples[index].append(time_block(contenders[index]))
        order.reverse()
    return samples


def time_interleaved(contenders: Sequence[Callable[[], object]], duration: float) -> list[Timing]:
    joined = [list(chain(*blocks)) for blocks in sample_interleaved(contenders, duration)]
    return [Timing(1e3 * statistics.median(runs), 1e3 * min(runs), len(runs)) for runs in joined]


def paired_ratio(first: Sequence[float], second: Sequence[float]) -> float:
    """The median ratio of times taken in the same round, which drift affects alike."""
    return statistics.median(one / other for one, other in zip(first, second, strict=True))
