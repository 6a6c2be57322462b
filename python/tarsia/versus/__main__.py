"""Should you switch? Runs your model on Tarsia and on the installed LiteRT or ONNX Runtime."""

import argparse
import json
import math
import sys
from dataclasses import asdict
from pathlib import Path

from tarsia._text import printable
from tarsia.versus.comparison import NoPeerError, Request, compare
from tarsia.versus.inputs import Shape
from tarsia.versus.report import Report, lines

PROGRAM = "python -m tarsia.versus"


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, found '{text}'")
    return int(text)


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"expected seconds from 0, found '{text}'")
    return float(text)


def named_shape(text: str) -> tuple[str, Shape]:
    name, _, shape = text.rpartition("=")
    sizes = shape.replace("x", ",").split(",") if shape else []
    if not all(size.isdecimal() for size in sizes):
        raise argparse.ArgumentTypeError(f"expected sizes such as 1x224x224x3, found '{shape}'")
    return name, tuple(map(int, sizes))


def named_file(text: str) -> tuple[str, Path]:
    name, _, path = (
        ("", "", text) if Path(text).exists() or "=" not in text else text.partition("=")
    )
    return name, Path(path)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=PROGRAM, description=__doc__)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a .tflite or .onnx file")
    add(
        "-i",
        "--input",
        type=named_file,
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="an input's values, as a .npy file; default: seeded noise",
    )
    add(
        "--shape",
        type=named_shape,
        action="append",
        default=[],
        metavar="[NAME=]SHAPE",
        help="an input's shape, such as 1x128; default: the model's",
    )
    add("--threads", type=count, default=1, metavar="N", help="for each runtime; default: 1")
    add("--duration", type=seconds, default=3, metavar="SECONDS", help="of timing; default: 3")
    add("--starts", type=count, default=3, metavar="N", help="cold starts of each; default: 3")
    add("--json", action="store_true", help="print the report as JSON")
    return parser.parse_args()


def show(report: Report, *, as_json: bool) -> None:
    text = "\n".join(map(printable, lines(report)))
    print(json.dumps(asdict(report), indent=2) if as_json else text)


def main() -> None:
    arguments = parse_arguments()
    request = Request(
        arguments.model,
        arguments.threads,
        dict(arguments.shape),
        dict(arguments.input),
        arguments.duration,
        arguments.starts,
    )
    try:
        report = compare(request)
    except (MemoryError, NoPeerError, OSError, ValueError) as error:
        sys.exit(f"tarsia.versus: {printable(str(error))}")
    show(report, as_json=arguments.json)


if __name__ == "__main__":
    main()
