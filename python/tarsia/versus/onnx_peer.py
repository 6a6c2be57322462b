"""ONNX Runtime on its CPU provider."""

from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime

from tarsia.versus.inputs import Arrays

# Pip may know the module by another name, such as onnxruntime-gpu.
VERSION = onnxruntime.__version__
LOG_ERRORS_ONLY = 3


def open_session(path: Path, options: Any) -> Any:
    options.log_severity_level = LOG_ERRORS_ONLY
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def by_name(session: Any, values: Arrays) -> dict[str, Any]:
    return {port.name: value for port, value in zip(session.get_inputs(), values, strict=True)}


def expected_outputs(path: Path, values: Arrays, *, is_optimized: bool = True) -> Arrays:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Otherwise its 8-bit sums saturate on x86 CPUs without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not is_optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = open_session(path, options)
    return list(session.run(None, by_name(session, values)))


class Peer:
    """A session with bound buffers, so that `run` converts and copies nothing."""

    def __init__(self, path: Path, threads: int, values: Arrays) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = open_session(path, options)
        self._binding = session.io_binding()
        for name, value in by_name(session, values).items():
            self._binding.bind_cpu_input(name, value)
        # The first run allocates the outputs, and later ones write to the same buffers.
        for port in session.get_outputs():
            self._binding.bind_output(port.name)
        # The public method's checks in Python would count against a small model.
        self.run = partial(session._sess.run_with_iobinding, self._binding._iobinding, None)
