"""The benchmark's bookkeeping. No test here depends on how fast anything is."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
from tarsia.versus import timing
from tarsia.versus.litert_peer import open_interpreter
from tarsia.versus.timing import Timing

from bench import executors, litert, report
from bench.measure import Comparison, Fallback, Result
from bench.speed_set import ROOT, Model


def result_with(ratio, fallback_share=None, unsupported=None):
    operators = {} if fallback_share is None else {"HARD_SWISH": 1}
    fallback = Fallback(operators, fallback_share or 0)
    result = Result(Model(Path("model"), 1, None, False), "int8", fallback, {}, unsupported)
    if not unsupported:
        result.comparisons[1] = Comparison("generic", Timing(2, 1, 1), Timing(2 * ratio, 1, 1), 0)
    return result


@pytest.fixture
def bench(binary, corpus):
    def run(*arguments):
        command = [sys.executable, "-m", "bench", "--build", binary.parent, *arguments]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    return run


def test_means_are_capped_and_leave_out_fallbacks_and_unsupported_models():
    results = [
        result_with(1),
        result_with(2.25, fallback_share=0.01),
        result_with(16, fallback_share=0.5),
        result_with(None, unsupported="GELU"),
    ]
    means = report.means(results, threads=1)
    assert {key: (mean["models"], mean["ratio"]) for key, mean in means.items()} == {
        "without_any_fallback": (1, pytest.approx(1)),
        "without_slow_fallback": (2, pytest.approx(1.5)),
        "all": (3, pytest.approx((2.25 * 3) ** (1 / 3))),
    }


def test_contenders_take_turns_to_go_first(monkeypatch):
    monkeypatch.setattr(timing, "time_block", lambda run: [run()])
    order = []
    timings = timing.time_interleaved(
        [lambda: order.append("a") or 0.001, lambda: order.append("b") or 0.002], duration=0
    )
    assert "".join(order) == "abbaabba"
    assert timings == [Timing(1, 1, 4), Timing(2, 2, 4)]


@pytest.mark.parametrize(
    ("name", "outside"),
    [("vww_96_float", []), ("vww_96_int8", ["AVERAGE_POOL_2D", "SOFTMAX"])],
)
def test_nodes_outside_xnnpack_are_found(corpus, name, outside):
    path = corpus / "models" / "mlperf-tiny" / f"{name}.tflite"
    nodes = litert.nodes_outside_xnnpack(open_interpreter(path, threads=1))
    assert list(nodes.values()) == outside


def test_report_holds_what_was_measured(bench, tarsia, corpus, tmp_path):
    file = tmp_path / "speed.json"
    finished = bench("kws_ref_model", "vww_96_float", "--duration", "0", "--json", file)
    assert finished.returncode == 0, finished.stderr
    document = json.loads(file.read_text())
    models = document["models"]
    assert [(model["name"], model["arithmetic"]) for model in models] == [
        ("vww_96_float", "float32"),
        ("kws_ref_model", "int8"),
    ]
    for threads in ("1", "2"):
        rows = [model["threads"][threads] for model in models]
        ratios = [row["litert"]["median_ms"] / row["tarsia"]["median_ms"] for row in rows]
        mean = document["geometric_means"][threads]["all"]["ratio"]
        assert mean == pytest.approx(math.sqrt(math.prod(ratios)))
        assert f"- {mean:.2f} " in finished.stdout

        # The ctypes structs must still match the headers, so the command has to say the same.
        path = corpus / "models" / "mlperf-tiny" / "vww_96_float.tflite"
        plan = json.loads(tarsia("plan", path, "--threads", threads, "--json").stdout)
        working_set = plan["arena_bytes"] + plan["io_bytes"] + plan["state_bytes"]
        assert rows[0]["working_set_bytes"] == working_set


def test_isa_cap_reaches_the_session(bench, tmp_path):
    file = tmp_path / "speed.json"
    bench("kws_ref_model", "--isa", "generic", "--threads", "1", "--duration", "0", "--json", file)
    assert json.loads(file.read_text())["models"][0]["threads"]["1"]["isa"] == "generic"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["alexnet"], "no model's name holds 'alexnet'"),
        (["kws", "--isa", "mmx"], "expected one of generic"),
        (["kws", "--threads", "0"], "expected counts such as 1,2, found '0'"),
        (["kws", "--duration", "nan"], "expected zero or more seconds"),
        (["kws", "--json", "absent/speed.json"], "there is no folder absent"),
    ],
)
def test_bad_request_is_explained(bench, arguments, message):
    finished = bench(*arguments)
    assert finished.returncode != 0
    assert message in finished.stderr
    assert "Traceback" not in finished.stderr


def test_executors_are_timed_on_one_graph(binary, tmp_path):
    model = tmp_path / "fan.tflite"
    model.write_bytes(executors.Fan(8, 8, 8).pack())
    *numbers, arenas = executors.measure(binary.parent / "lib" / "libtarsia.so", model, 2, 0)
    assert len(numbers) == 4
    assert all(float(number) > 0 for number in numbers)
    linear, parallel = arenas.split(" / ")
    assert linear != parallel
