"""What the command lines of the benchmarks share."""

import argparse
import math
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.speed_set import CORPUS, ROOT, ZOO

FOLDER = {"type": Path, "metavar": "DIR"}
SHARED: dict[str, dict[str, Any]] = {
    "words": {
        "nargs": "*",
        "metavar": "WORD",
        "help": "run only models whose name holds one of these",
    },
    "--json": {"type": Path, "metavar": "FILE", "help": "also write the results here"},
    "--build": {**FOLDER, "default": ROOT / "build", "help": "default: build"},
    "--corpus": {**FOLDER, "default": CORPUS, "help": "default: ../shared/corpus"},
    "--zoo": {**FOLDER, "default": ZOO, "help": "default: $TARSIA_ZOO or .cache/zoo"},
}


def add_shared(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(name, **SHARED[name])


def thread_counts(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9]\d*(,[1-9]\d*)*", text):
        raise argparse.ArgumentTypeError(f"expected counts such as 1,2, found {text!r}")
    return sorted({int(count) for count in text.split(",")})


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"expected zero or more seconds, found {text!r}")
    return float(text)


def select_names(names: Sequence[str], words: Sequence[str]) -> list[str]:
    """Those that hold one of the words, or all if there is no word."""
    for word in words:
        if not any(word in name for name in names):
            sys.exit(f"bench: no model's name holds {word!r}; the names are {', '.join(names)}")
    return [name for name in names if any(word in name for word in words or [""])]


def check_isa(isa: str | None, usable: Sequence[str]) -> None:
    if isa not in (None, *usable):
        sys.exit(f"bench: --isa: expected one of {', '.join(usable)}, found {isa!r}")


def check_destination(option: str, path: Path | None) -> None:
    """So that a mistake shows before the measuring, not after it."""
    if path and not path.parent.is_dir():
        sys.exit(f"bench: {option}: there is no folder {path.parent}")
