"""tarsia inspect, plan and bench."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from cli_support import (
    echo_graph,
    echo_model,
    editable,
    metadata_bytes,
    parse_json,
    signature,
    tensor,
    with_metadata,
)
from model_builder import Node, Tensor, constant, variable

pytest_plugins = ["cli_workspace"]

SIZE = 8
CHANNELS = [3, 16, 32, 4]
MACS = SIZE * SIZE * sum(a * b * 9 for a, b in itertools.pairwise(CHANNELS))


def convolutions():
    """Three 3x3 convolutions that keep the size."""
    value = variable(np.zeros((1, SIZE, SIZE, CHANNELS[0]), np.float32))
    nodes = []
    for before, after in itertools.pairwise(CHANNELS):
        weights = [constant(np.ones(shape, np.float32)) for shape in [(after, 3, 3, before), after]]
        options = {"strideW": 1, "strideH": 1}
        nodes.append(Node("CONV_2D", [value, *weights], Tensor(np.float32), options))
        value = nodes[-1].output
    return nodes


@pytest.fixture
def model(space):
    return space.model(editable(convolutions()))


def test_inspect(space, model):
    report = space.json("inspect", model)
    assert [(port["type"], port["shape"]) for port in report["inputs"] + report["outputs"]] == [
        ("float32", [1, SIZE, SIZE, 3]),
        ("float32", [1, SIZE, SIZE, 4]),
    ]
    assert report["operators"] == [{"name": "conv_2d", "count": 3, "macs": MACS}]
    assert (report["format"], report["macs"], report["unsupported"]) == ("tflite", MACS, [])
    text = space.call("inspect", model).stdout
    assert "'tensor_0': float32 1x8x8x3" in text
    assert "3  conv_2d, 396 k MACs" in text


def test_inspect_shows_signatures_encodings_and_metadata(space):
    model = echo_model(tensor(np.int8, [-1, 3], scale=0.5, zero_point=-3))
    model.subgraphs.append(echo_graph(tensor(np.uint8, [1], "a"), tensor(np.uint8, [1], "b")))
    model.signatureDefs = [signature("pair", 1, {"second": 1, "first": 0}, {"last": 1})]
    path = space.model(with_metadata(model, metadata_bytes([1, 2, 3], [4])))
    report = space.json("inspect", path)
    assert report["signatures"] == [
        {"name": "pair", "subgraph": 1, "inputs": ["first", "second"], "outputs": ["a", "last"]}
    ]
    (port,) = report["inputs"]
    assert port["quantization"] == {"scales": [0.5], "zero_points": [-3], "axis": 0}
    assert (port["dynamic_axes"], port["mean"], port["std"]) == ([0], [1, 2, 3], [4, 4, 4])
    assert report["outputs"][0]["label_file"] == "labels.txt"
    assert list(report["metadata"].values()) == ["Echo", "Repeats", "", "Us", "MIT"]
    text = space.call("inspect", path).stdout
    assert "dynamic as ?x3, scale 0.5, zero point -3, mean 1,2,3, std 4,4,4" in text
    assert "'pair': subgraph 1, 2 inputs, 2 outputs" in text
    chosen = space.json("inspect", path, "--signature", "pair")
    assert [port["signature_name"] for port in chosen["inputs"]] == ["first", "second"]


def test_every_unsupported_operator_is_named_at_once(space):
    model = editable(convolutions())
    custom = schema.BuiltinOperator.CUSTOM
    for number, name in enumerate(["Zebra", "Aardvark", "Zebra"]):
        model.operatorCodes[number] = schema.OperatorCodeT(custom, name, 1, custom)
    path = space.model(model)
    rows = space.json("inspect", path)["unsupported"]
    assert [(row["name"], row["count"]) for row in rows] == [("Aardvark", 1), ("Zebra", 2)]
    assert "unsupported operators\n   1  Aardvark" in space.call("inspect", path).stdout
    for command in "run", "bench", "plan":
        space.refuses([command, path], "unsupported", "Aardvark", "Zebra")
        assert space.call(command, path, check=False).stderr.count(path) == 1


def test_dot(space, model):
    space.call("inspect", model, "--dot", "graph.dot")
    text = (space.folder / "graph.dot").read_text()
    assert text.startswith("digraph")
    assert text.count("conv_2d") == 3


def test_plan(space, model):
    plan = space.json("plan", model, "--threads", "3", "-o", "plan.json")
    assert plan == parse_json((space.folder / "plan.json").read_text())
    parts = ["arena", "io", "state", "weight", "bookkeeping", "loading"]
    assert plan["total_bytes"] == sum(plan[f"{part}_bytes"] for part in parts)
    assert plan["io_bytes"] == SIZE * SIZE * (3 + 4) * 4
    assert plan["layerwise_bound_bytes"] == SIZE * SIZE * (16 + 32) * 4
    assert 0 < plan["lower_bound_bytes"] <= plan["arena_bytes"]
    assert (plan["threads"], type(plan["optimal"])) == (3, bool)
    assert sum(step["macs"] for step in plan["steps"]) == MACS
    assert max(item["offset"] + item["bytes"] for item in plan["buffers"]) <= plan["arena_bytes"]
    for one, other in itertools.permutations(plan["buffers"], 2):
        if one["first_step"] <= other["last_step"] and other["first_step"] <= one["last_step"]:
            assert not one["offset"] <= other["offset"] < one["offset"] + one["bytes"]
    table = space.call("plan", model, "--threads", "3").stdout.splitlines()
    rows = {line.split()[0]: line.split()[1] for line in table if len(line.split()) > 1}
    assert (rows["arena"], rows["total"]) == (str(plan["arena_bytes"]), str(plan["total_bytes"]))
    assert rows["loading"] == str(plan["loading_bytes"])


def test_plan_takes_a_shape_and_a_backend(space, model):
    plan = space.json("plan", model, "--shape", "tensor_0=2x5x7x3", "--backend", "reference")
    assert plan["io_bytes"] == 2 * 5 * 7 * (3 + 4) * 4
    assert {step["backend"] for step in plan["steps"]} == {"reference"}


def test_bench(space, model):
    options = ["--threads", "2", "--isa", "generic"]
    report = space.json("bench", model, "--runs", "7", "--warmup", "0", *options)
    assert [report[key] for key in ["runs", "threads", "isa", "macs"]] == [7, 2, "generic", MACS]
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert report["cold_start_ms"] > 0
    assert report["gmacs_per_second"] == pytest.approx(MACS / report["median_ms"] / 1e6)
    assert report["arena_bytes"] == space.json("plan", model, *options)["arena_bytes"]
    assert report["peak_rss_bytes"] > report["total_bytes"]
    assert "steps" not in report
    assert "over 1 run " in space.call("bench", model, "--runs", "1").stdout


def test_peak_memory_is_the_commands_own_and_not_its_parents(space, model):
    ballast = np.ones(256 << 20, np.uint8)
    assert space.json("bench", model, "--runs", "1")["peak_rss_bytes"] < ballast.nbytes


def test_bench_takes_inputs(space):
    model = space.model(echo_model(tensor(np.float32, [-1]), tensor(np.bool, [4], "seeded")))
    array = space.write("x.npy", np.zeros(1000, np.float32))
    assert space.json("bench", model, "-i", array, "--profile")["io_bytes"] >= 4000
    space.refuses(["bench", model, "-i", f"seeded={array}"], "expected bool 4, found float32 1000")


def test_profile_and_trace_agree(space, model):
    report = space.json("bench", model, "--runs", "5", "--profile", "--trace", "trace.json")
    steps, kernels = report["steps"], report["kernels"]
    for key in "macs", "ms":
        assert sum(row[key] for row in kernels) == pytest.approx(sum(row[key] for row in steps))
    assert sum(kernel["steps"] for kernel in kernels) == len(steps)

    events = parse_json((space.folder / "trace.json").read_text())["traceEvents"]
    # Whether a further thread gets to help, in a lane with a name, depends on the machine's load.
    events = [event for event in events if event["ph"] != "M" and event["cat"] != "help"]
    assert len(events) == 5 * len(steps)
    assert {(event["name"], event["ph"]) for event in events} == {("conv_2d", "X")}
    for earlier, later in itertools.pairwise(events):
        assert earlier["ts"] + earlier["dur"] <= later["ts"] + 1e-6
    for step in steps:
        times = [event["dur"] for event in events if event["args"]["step"] == step["step"]]
        assert step["ms"] == pytest.approx(np.median(times) / 1000)
        assert step["gmacs_per_second"] == pytest.approx(step["macs"] / step["ms"] / 1e6)

    text = space.call("bench", model, "--runs", "101", "--profile").stdout
    assert text.count("GMAC/s of limit  kernel") == 2
    assert "float32 1x8x8x32" in text
