"""The node tests that come with the onnx package, and what Tarsia makes of each.

As a script, it takes a pattern of names and says why each case fails. With --write it rewrites the
list of those that are refused.
"""

import copy
import re
import sys
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[2]))

from onnx_support import run_tarsia

from bench.libtarsia import UnsupportedError

REFUSED = Path(__file__).parent / "data" / "onnx_refused.txt"
TYPES = {
    getattr(TensorProto, name)
    for name in (
        "FLOAT16", "FLOAT", "DOUBLE", "BOOL", "INT8", "INT16", "INT32", "INT64",
        "UINT8", "UINT16", "UINT32", "UINT64",
    )
}  # fmt: skip
RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"}
RANDOM |= {"RandomUniformLike"}


@cache
def cases():
    with warnings.catch_warnings(action="ignore"):
        return {case.name: case for case in collect_testcases(None)}


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def is_counted(case):
    """Whether it is of the default domain and the usual types, and neither random nor training."""
    graph = case.model.graph
    return all(
        port.type.tensor_type.elem_type in TYPES for port in (*graph.input, *graph.output)
    ) and all(
        node.domain in ("", "ai.onnx")
        and node.op_type not in RANDOM
        and not (node.op_type == "Dropout" and len(node.input) == 3)
        for node in nodes_of(graph)
    )


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def with_symbolic_shapes(model, inputs):
    """As a model with a dynamic batch has it: the sizes of reals come late."""
    model = copy.deepcopy(model)
    for port, array in zip(model.graph.input, inputs, strict=True):
        for axis, dimension in enumerate(port.type.tensor_type.shape.dim):
            if array.dtype.kind == "f" and array.ndim > 1:
                dimension.dim_param = f"{port.name}_{axis}"
    return model, inputs


def with_constants(model, inputs):
    """As real models have it: all inputs but the first are initializers."""
    model = copy.deepcopy(model)
    for port, array in zip(model.graph.input[1:], inputs[1:], strict=True):
        model.graph.initializer.append(numpy_helper.from_array(array, port.name))
    del model.graph.input[1:]
    return model, inputs[:1]


FORMS = {
    "given": lambda model, inputs: (model, inputs),
    "symbolic": with_symbolic_shapes,
    "constant": with_constants,
}


def compare(case, found, expected):
    assert [(a.dtype, a.shape) for a in found] == [(a.dtype, a.shape) for a in expected]
    for ours, theirs in zip(found, expected, strict=True):
        if theirs.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, theirs)
        else:
            wide = np.result_type(np.float64, theirs.dtype if theirs.dtype.kind == "c" else float)
            # As in onnx's own runner: the cases' tolerance is less than one step of a bfloat16.
            rtol = max(case.rtol, 2**-6) if theirs.dtype.name == "bfloat16" else case.rtol
            np.testing.assert_allclose(
                ours.astype(wide), theirs.astype(wide), rtol=rtol, atol=case.atol
            )


def expected_of(case, inputs, outputs):
    """Two cases store their own rounding noise, 2e-7 where the result is 0, and allow only 1e-7.

    ONNX Runtime fails them too. They are held to the same tolerance of a transform in float64.
    """
    if case.name not in ("test_dft_inverse", "test_dft_inverse_opset19"):
        return [as_array(value) for value in outputs]
    exact = np.fft.ifft(inputs[0].astype(float) @ [1, 1j], axis=1)
    return [np.stack([exact.real, exact.imag], axis=-1).astype(np.float32)]


def try_case(case, form="given", backend="cpu"):
    """Gives None if it passes, and the message if it is refused. Anything else is raised."""
    try:
        for inputs, outputs in case.data_sets:
            if not all(port.type.HasField("tensor_type") for port in case.model.graph.input):
                # There is no way to give such an input, so opening must refuse the model.
                run_tarsia(case.model, [])
            arrays = [as_array(value) for value in inputs]
            found = run_tarsia(*FORMS[form](case.model, arrays), backends=backend)
            compare(case, found, expected_of(case, arrays, outputs))
    except UnsupportedError as error:
        return str(error)
    return None


def main(arguments):
    pattern = next((word for word in arguments if word != "--write"), "")
    chosen = [case for name, case in sorted(cases().items()) if re.search(pattern, name)]
    failed = []
    for case in chosen:
        for form in FORMS:
            try:
                message = try_case(case, form)
            except Exception as error:
                message = "WRONG " + " ".join(str(error).split())
            if message is not None and (is_counted(case) or message.startswith("WRONG")):
                print(f"{case.name} ({form}): {message[:300]}")
                failed += [case.name] if is_counted(case) and form == "given" else []
                break
    count = sum(map(is_counted, chosen))
    print(f"onnx {onnx.__version__}: {count - len(failed)} of {count} counted cases pass")
    if "--write" in arguments:
        REFUSED.write_text("".join(f"{name}\n" for name in failed))


if __name__ == "__main__":
    main(sys.argv[1:])
