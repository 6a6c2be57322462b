"""Times a call from Python beside the same run from C, on a model that does next to nothing."""

import argparse
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import tarsia
from onnx import TensorProto, helper, numpy_helper

from bench.machine import processor_name

ROOT = Path(__file__).resolve().parents[1]
STATEMENTS = ("model.run(x)", "session.run(x)", "session.run(x=x)", "session.invoke()")
WIDTH = 8
# As in c_calls.c. A block is short enough for some to pass undisturbed on a busy machine.
BLOCKS = CALLS = 200


def dense_layer() -> bytes:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, WIDTH]) for name in "xy")
    weights = numpy_helper.from_array(np.ones((WIDTH, WIDTH), np.float32), "w")
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "dense", [x], [y], [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    return bytes(model.SerializeToString())


def compile_program(build: Path, folder: Path) -> Path:
    program, libraries = folder / "c_calls", build.resolve() / "lib"
    source = ROOT / "bench" / "c_calls.c"
    linking = (f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltarsia", "-lm")
    subprocess.run(["cc", "-O2", f"-I{ROOT}/include", source, "-o", program, *linking], check=True)
    return program


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="holds lib/libtarsia.so")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    arguments = parser.parse_args()

    times: dict[str, list[float]] = {name: [] for name in ("C", *STATEMENTS)}
    with tempfile.TemporaryDirectory() as folder:
        program = compile_program(arguments.build, Path(folder))
        path = Path(folder, "dense.onnx")
        path.write_bytes(dense_layer())
        model = tarsia.load(path, threads=1)
        names = {"model": model, "session": model.session(), "x": np.zeros((1, WIDTH), np.float32)}
        for _ in range(arguments.rounds):
            times["C"].append(float(subprocess.check_output([program, path])) / 1e3)
            for statement in STATEMENTS:
                seconds = timeit.repeat(statement, repeat=BLOCKS, number=CALLS, globals=names)
                times[statement].append(min(seconds) / CALLS * 1e6)

    print(f"{processor_name()}\n\n| Call | µs | More than C, µs |\n|---|---|---|")
    from_c = min(times.pop("C"))
    print(f"| `tarsia_session_run` | {from_c:.2f} | |")
    for statement, samples in times.items():
        print(f"| `{statement}` | {min(samples):.2f} | {min(samples) - from_c:.2f} |")


if __name__ == "__main__":
    main()
