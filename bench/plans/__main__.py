"""Measures the memory planner's time and tightness on one core, and checks every plan."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.arguments import add_shared
from bench.machine import processor_name
from bench.plans.command import Command, CommandError
from bench.plans.parts import PARTS, Settings
from bench.plans.problems import WrongPlanError


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, found {text!r}")
    return int(text)


def part_name(text: str) -> str:
    if text not in PARTS:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(PARTS)}, found {text!r}")
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.plans", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", type=part_name, metavar="PART", help=f"only some of {', '.join(PARTS)}")
    add("--seed", type=positive, default=1, help="of shuffles and generated problems; default: 1")
    add("--buffers", type=positive, default=10**6, help="of a generated problem; default: 1000000")
    add_shared(parser, "--json", "--build", "--corpus", "--zoo")
    return parser.parse_args()


def run(arguments: argparse.Namespace) -> None:
    binary = arguments.build.resolve() / "tarsia"
    if not binary.is_file():
        sys.exit(f"bench: there is no {binary}: run make, or give --build")
    if arguments.json and not arguments.json.parent.is_dir():
        sys.exit(f"bench: --json: there is no folder {arguments.json.parent}")
    document = {"processor": processor_name(), "seed": arguments.seed}
    print(f"The planner on one core of {document['processor']}.")
    with tempfile.TemporaryDirectory() as folder:
        command = Command(binary, Path(folder))
        settings = Settings(
            command, arguments.corpus, arguments.zoo, arguments.seed, arguments.buffers
        )
        for part in arguments.parts or PARTS:
            document[part] = PARTS[part](settings)
    if arguments.json:
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except (OSError, CommandError, WrongPlanError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
