"""Plug-ins, placement, costs, executors and traces, as the command offers them."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from cli_support import parse_json, typos
from installation import EXAMPLES, call
from model_builder import Node, Tensor, build_model, constant, variable

from bench.executors import Fan

pytest_plugins = ["cli_workspace"]

GENERATOR = np.random.default_rng(0)
VALUES = GENERATOR.normal(size=(16, 16)).astype(np.float32)
BIAS = GENERATOR.normal(size=(16, 16)).astype(np.float32)
EXPECTED = np.maximum(np.tanh(VALUES / (1 + np.exp(-VALUES - BIAS))), 0)


def apply(operator, *inputs):
    return Node(operator, list(inputs), Tensor(np.float32))


@pytest.fixture
def model(space):
    """Nodes 0 to 4, of which the example takes all but 3, the tanh. `x.npy` is its input."""
    values = variable(VALUES)
    nodes = [apply("ADD", values, constant(BIAS))]
    nodes.append(apply("LOGISTIC", nodes[-1].output))
    nodes.append(apply("MUL", nodes[-1].output, values))
    nodes.append(apply("TANH", nodes[-1].output))
    nodes.append(apply("RELU", nodes[-1].output))
    space.write("x.npy", VALUES)
    return space.model(build_model(nodes))


def split(space, model, *options):
    """The operators that the example gets. The run must also be right."""
    (found,) = space.outputs(model, "-i", "x.npy", *options)
    np.testing.assert_allclose(found, EXPECTED, atol=1e-5)
    steps = space.json("plan", model, *options)["steps"]
    return " ".join("+".join(step["operators"]) for step in steps if step["backend"] == "example")


@pytest.mark.parametrize("executor", ["linear", "dataflow", "parallel"])
def test_example_plugin_runs_its_share(space, model, example_plugin, executor):
    options = ("--backend", example_plugin, "--executor", executor)
    assert split(space, model, *options) == "upload add+logistic+mul download upload relu download"
    report = space.json("run", model, "-i", "x.npy", *options)
    assert report["executor"] == executor
    assert report["devices"] == [
        {
            "backend": "example",
            "description": "the heap",
            "steps": 6,
            "arena_bytes": 2 * VALUES.nbytes,
            "weight_bytes": 0,
        }
    ]


def test_plugin_links_nothing_of_ours(example_plugin):
    assert "tarsia" not in call("nm", "--dynamic", "--undefined-only", example_plugin).stdout


def test_installed_plugin_is_found_by_name(space, model, prefix, example_plugin, tmp_path):
    copy = shutil.copytree(prefix, tmp_path / "prefix", symlinks=True)
    (library,) = copy.rglob("libtarsia.so")
    shutil.copy(example_plugin, library.parent)
    arguments = ("plan", space.folder / model, "--backend", "example")
    assert re.search(r"^example .* steps", call(copy / "bin" / "tarsia", *arguments).stdout, re.M)
    script = "import session, sys; session.Session(sys.argv[1], backends='example')"
    environment = os.environ | {
        "TARSIA_BINARY": str(copy / "tarsia"),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    call(sys.executable, "-c", script, space.folder / model, env=environment)


def test_rules_place_operators_and_nodes(space, model, example_plugin):
    assert split(space, model, "--place", f"relu={example_plugin}") == "upload relu download"
    listed = ("--backend", f"cpu,{example_plugin}")
    assert split(space, model, *listed) == ""
    rules = ("--place", "2,add=example", "--place", "0-1=cpu")
    assert split(space, model, *listed, *rules) == "upload upload mul download"
    (note,) = space.json("run", model, "-i", "x.npy", *listed, "--place", "3=example")["notes"]
    assert "'example' cannot run node 3 (tanh)" in note
    (note,) = space.json("run", model, "-i", "x.npy", "--place", "conv_2d=cpu")["notes"]
    assert "the rule for conv_2d places nothing" in note


@pytest.mark.parametrize(
    ("options", "phrase", "status"),
    [
        (("--place", "add"), "such as conv_2d,3,10-12=opencl", 2),
        (("--place", "add="), "found 'add='", 2),
        (("--place", "=cpu"), "found '=cpu'", 2),
        (("--place", "3-1=cpu"), "found '3-1=cpu'", 2),
        (("--place", "add,,mul=cpu"), "found 'add,,mul=cpu'", 2),
        (("--place", "plus=cpu"), "found 'plus'", 1),
        (("--place", "4-5=cpu"), "the 5 nodes", 1),
        (("--place", "add=tpu"), "backend 'tpu': expected cpu, reference, opencl", 1),
        (("--backend", "./absent.so"), "No such file", 1),
        (("--backend", "./x.npy"), "ELF", 1),
        (("--backend", "libm.so.6"), "does not define tarsia_plugin", 1),
        (("--executor", "quick"), "dataflow", 2),
        (("--backend-option", "precision=float16"), "BACKEND.KEY=VALUE", 2),
        (("--backend-option", "cpu.precision=float16"), "a plug-in in use", 1),
        (("--costs", "absent.json"), "costs in absent.json", 1),
    ],
)
def test_wrong_options_are_explained(space, model, options, phrase, status):
    space.refuses(("plan", model, *options), phrase, status=status)


def test_plugin_of_another_version_is_refused(space, model, prefix, tmp_path):
    source = (EXAMPLES / "plugin" / "plugin.c").read_text()
    other = source.replace(".version = TARSIA_BACKEND_VERSION", ".version = 99")
    flags = ("-shared", "-fPIC", f"-I{prefix / 'include'}", "-o", tmp_path / "old.so")
    call("cc", *flags, "-xc", "-", "-lm", input=other)
    space.refuses(("plan", model, "--backend", "./old.so,cpu"), "old.so", "found version 99")


def test_plugins_refusal_of_a_setting_is_passed_on(space, model, example_plugin):
    options = ("--backend", example_plugin, "--backend-option", "example.speed=11")
    space.refuses(("plan", model, *options), "backend 'example': expected no settings")


def test_training_shares_its_graph_with_a_plugin(space, example_plugin):
    weights = constant(GENERATOR.normal(size=(16, 16)).astype(np.float32))
    product = apply("FULLY_CONNECTED", variable(VALUES[:1]), weights, None)
    model = space.model(build_model([product, apply("LOGISTIC", product.output)]))
    data = ("--data", space.write("x.npy", VALUES), "--targets", space.write("y.npy", EXPECTED))
    arguments = ("train", model, *data, "--batch-size", "4", "--epochs", "2")
    placed = space.json(*arguments, "--backend", example_plugin, "--executor", "parallel")
    assert placed["devices"][0]["steps"] > 0
    np.testing.assert_allclose(placed["step_losses"], space.json(*arguments)["step_losses"], 1e-4)
    space.refuses((*arguments, "--place", "0=cpu"), "placed by operator")


# ---- Costs ----


def costs_text(**example):
    times = {
        "cpu": dict.fromkeys(("add", "mul", "tanh", "logistic", "relu"), 100),
        "example": example,
    }
    entries = [
        {"backend": backend, "operator": name, "type": "float32", "times": [[1e6, time]]}
        for backend, operators in times.items()
        for name, time in operators.items()
    ]
    return json.dumps({"tarsia_costs": 1, "costs": entries}, indent=1)


def test_costs_decide_the_split(space, model, example_plugin):
    options = ("--backend", f"{example_plugin},cpu", "--costs", "costs.json")
    times = {"add": 50, "mul": 50, "logistic": 50, "relu": 50}
    space.write("costs.json", "\ufeff" + costs_text(**times, upload=40, download=40))
    assert split(space, model, *options) == "upload add+logistic+mul download"
    space.write("costs.json", costs_text(**times, upload=80, download=80).replace("\n", "\r\n"))
    assert split(space, model, *options) == ""


def test_measuring_writes_costs_that_give_the_split_it_shows(space, model, example_plugin):
    options = ("--backend", f"{example_plugin},cpu", "--costs", "costs.json")
    shown = space.json("measure", model, *options)
    assert shown["steps"] == space.json("plan", model, *options)["steps"]
    entries = parse_json((space.folder / "costs.json").read_text())["costs"]
    common = ["add", "logistic", "mul", "relu"]
    assert sorted((entry["backend"], entry["operator"]) for entry in entries) == sorted(
        [("cpu", name) for name in (*common, "tanh")]
        + [("example", name) for name in (*common, "upload", "download")]
    )
    split(space, model, *options)
    space.refuses(("measure", model), "--costs", status=2)
    space.refuses(("measure", model, "--costs", "no/folder.json"), "costs in no/folder.json")
    space.refuses(("plan", model, *options, "-o", "costs.json"), "it is the file of costs")


def entry_with(**members):
    entry = {"backend": "cpu", "operator": "add", "type": "float32", "times": [[1, 1]]}
    return json.dumps({"tarsia_costs": 1, "costs": [entry | members]})


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("", "an empty file"),
        (costs_text()[:-20], "expected JSON"),
        (costs_text().encode("utf-16"), "UTF-16"),
        ("[" * 100000, "expected JSON"),
        ("[]", "the version of a file of costs"),
        ('{"tarsia_costs": 2}', "found version 2"),
        ('{"tarsia_costs": 1, "costs": 3}', '"costs": expected a list, found a number'),
        (costs_text().replace("mul", "add"), "entry 1: expected one entry for add"),
        (entry_with(type=None), '"type": expected a string, found none'),
        (entry_with(times=[[0, 1]]), "a size from 1"),
        (entry_with(times=[[1, -1]]), "nanoseconds from 0"),
        (entry_with(times=[[1, 1e300]]), "up to 1e18"),
        (entry_with(times=[[1]]), "expected pairs"),
        (entry_with(times=[[5, 1], [5, 2]]), "rising sizes"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_damaged_costs_are_refused_and_left_alone(space, model, text, phrase):
    content = (space.folder / space.write("costs.json", text)).read_bytes()
    for command in "plan", "measure":
        space.refuses((command, model, "--costs", "costs.json"), "costs in costs.json", phrase)
    assert (space.folder / "costs.json").read_bytes() == content


def test_mistyped_costs_never_give_a_wrong_result(space, model, example_plugin):
    options = ("-i", "x.npy", "--backend", f"{example_plugin},cpu", "--costs", "costs.json")
    survivors = 0
    for text in typos(costs_text(add=1, mul=1, upload=1, download=1), 40):
        space.write("costs.json", text)
        if space.survives("run", model, "-o", "out", *options):
            np.testing.assert_allclose(np.load(space.folder / "out/0.npy"), EXPECTED, atol=1e-5)
            survivors += 1
    assert 0 < survivors < 40


# ---- Observers ----


def lanes_of(space, *arguments):
    """Each lane's events, by its name. None may overlap another of its lane."""
    space.call("bench", *arguments, "--trace", "trace.json")
    events = parse_json((space.folder / "trace.json").read_text())["traceEvents"]
    lanes = {}
    for name in (event for event in events if event["ph"] == "M"):
        own = [event for event in events if event["ph"] == "X" and event["tid"] == name["tid"]]
        own.sort(key=lambda event: (event["ts"], event["dur"]))
        for earlier, later in itertools.pairwise(own):
            assert earlier["ts"] + earlier["dur"] <= later["ts"] + 1e-3
        lanes[name["args"]["name"]] = own
    return lanes


def test_trace_has_a_lane_for_each_backend(space, model, example_plugin):
    lanes = lanes_of(space, model, "--runs", 3, "--backend", example_plugin, "--threads", 1)
    assert [event["name"] for event in lanes["thread 0"]] == ["tanh"] * 3
    assert {event["args"]["backend"] for event in lanes["example"]} == {"example"}


@pytest.mark.parametrize("executor", ["linear", "parallel"])
def test_trace_has_a_lane_for_each_thread(space, executor):
    model = space.model(Fan(8, 64, 32).pack() if executor == "linear" else Fan(64, 8, 16).pack())
    options = ("--threads", 2, "--executor", executor)
    lanes = lanes_of(space, model, "--runs", 100, *options)
    assert set(lanes) == {"thread 0", "thread 1"}
    steps = [
        event for lane in lanes.values() for event in lane if event["args"]["step"] is not None
    ]
    assert len(steps) == 100 * len(space.json("plan", model, *options)["steps"])
    assert ("help" if executor == "linear" else "cpu") in {e["cat"] for e in lanes["thread 1"]}


def test_dot_has_a_colour_for_each_backend(space, model, example_plugin):
    options = ("--backend", example_plugin, "--place", "relu=reference")
    space.call("inspect", model, "--dot", "graph.dot", *options)
    text = (space.folder / "graph.dot").read_text()
    pairs = set(re.findall(r'fillcolor="(#\w+)".*\n.*, on (\w+)', text))
    assert sorted(name for _, name in pairs) == ["cpu", "example", "reference"]
    assert len({colour for colour, _ in pairs}) == 3
    subprocess.run(["dot", "-Tsvg", "-O", space.folder / "graph.dot"], check=True)
