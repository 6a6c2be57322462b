"""Runs the speed set through Tarsia, LiteRT and OpenVINO, interleaved, and compares their times."""

import argparse
import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

# NumPy's BLAS would otherwise start a third pool of threads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from bench import chart, report
from bench.arguments import (
    add_shared,
    check_destination,
    check_isa,
    seconds,
    select_names,
    thread_counts,
)
from bench.libtarsia import TarsiaError, load_library, usable_isas
from bench.machine import processor_name
from bench.measure import Settings, measure, measure_limits
from bench.speed_set import Model, generate_missing, read_speed_set


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--threads", type=thread_counts, default="1,2", metavar="LIST", help="default: 1,2")
    add("--isa", metavar="NAME", help="cap Tarsia's instruction set; the peers keep the widest")
    add("--duration", type=seconds, default=3, help="seconds a model and thread count; default: 3")
    add("--chart", type=Path, metavar="FILE", help="also draw the ratios here, as SVG")
    add("--no-openvino", action="store_true", help="compare with LiteRT alone")
    add_shared(parser, "words", "--json", "--build", "--corpus", "--zoo")
    return parser.parse_args()


def select_models(arguments: argparse.Namespace) -> list[Model]:
    models = read_speed_set(arguments.corpus, arguments.zoo)
    names = select_names([model.name for model in models], arguments.words)
    return [model for model in models if model.name in names]


def run(arguments: argparse.Namespace) -> None:
    models = select_models(arguments)
    library = load_library(arguments.build.resolve() / "lib" / "libtarsia.so")
    isas = usable_isas(library)
    check_isa(arguments.isa, isas)
    check_destination("--json", arguments.json)
    check_destination("--chart", arguments.chart)
    generate_missing(models, arguments.corpus, arguments.zoo)
    limits = measure_limits(library, arguments.isa)
    setup = {
        "tarsia": library.tarsia_version().decode(),
        "litert": version("ai-edge-litert"),
        "openvino": None if arguments.no_openvino else version("openvino"),
        "processor": processor_name(),
        "isa": arguments.isa or isas[-1],
    }
    print("Tarsia {tarsia} ({isa}) against LiteRT {litert} on {processor}.".format(**setup))
    rates = ", ".join(f"{rate:.1f} GMAC/s in {kind}" for kind, rate in limits.items())
    print(f"One core's limit: {rates}.\n")

    settings = Settings(
        library, arguments.threads, arguments.isa, arguments.duration, not arguments.no_openvino
    )
    table = report.Table([model.name for model in models], limits)
    table.print_header()
    results = []
    for model in models:
        results.append(measure(model, settings))
        table.print_result(results[-1])
    report.print_summary(results, settings.threads)
    if arguments.chart:
        arguments.chart.write_text(chart.draw(results, settings.threads))
    if arguments.json:
        document = {
            **setup,
            "limit_gmacs_per_second": limits,
            "models": [report.result_as_json(result, limits) for result in results],
            "geometric_means": {count: report.means(results, count) for count in settings.threads},
        }
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except (OSError, TarsiaError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
