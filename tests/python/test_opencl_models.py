"""The speed set's float models run wholly on OpenCL. `pytest -s` prints docs/opencl.md's table."""

import numpy as np
import pytest
from backend_cases import Case, window_options
from backend_support import FLOAT16, OPENCL, REFERENCE, Workload, assert_agree, largest_finite
from model_builder import indices
from PIL import Image
from random_cases import VALID
from session import Session

from bench.speed_set import CORPUS, ZOO, read_speed_set

pytest_plugins = ["opencl_fixtures"]

# Of the largest output. A deep model amplifies float16's roundings: docs/opencl.md has the figures.
TOLERANCES = {(): 1e-3, FLOAT16: 5e-2}
QUANTIZED = ("_int8", "_quant", "kws_ref_model")
LAUNCH = "clEnqueueNDRangeKernel"
RELU6 = {"fusedActivationFunction": 3}


def float_models():
    if not CORPUS.is_dir():
        return [CORPUS]
    paths = [model.path for model in read_speed_set(CORPUS, ZOO)]
    return [path for path in paths if not path.stem.endswith(QUANTIZED)]


def input_for(like, corpus):
    """A photograph for an image, and otherwise noise."""
    assert like.dtype == np.float32
    if like.ndim != 4:
        return np.random.default_rng(0).normal(size=like.shape).astype(np.float32)
    with Image.open(corpus / "inputs" / "coral" / "grace_hopper.bmp") as image:
        pixels = np.asarray(image.convert("RGB").resize(like.shape[2:0:-1]), np.float32)
    return pixels[None] / np.float32(127.5) - 1


def check_model(workload, watch):
    """Returns the launches of a run."""
    expected = workload.run(*REFERENCE)
    assert list(workload.operators_by_backend(*OPENCL)) == ["opencl"]
    errors = []
    for options, tolerance in TOLERANCES.items():
        found = workload.run(*OPENCL, *options, **watch.start())
        pairs = zip(found, expected, strict=True)
        errors.append(max(np.abs(a - b).max() / largest_finite(b) for a, b in pairs))
        assert_agree(found, expected, tolerance)
    launches, kernels = watch.count(LAUNCH), watch.count("clCreateProgramWithSource")
    print(
        f"\n| {workload.model.stem} | {launches} | {kernels} | {errors[0]:.0e} | {errors[1]:.0e} |"
    )
    return launches


def count_convolutions(workload):
    steps = workload.plan(*REFERENCE, "--fusion", "none")["steps"]
    return sum(step["operator"] in ("conv_2d", "depthwise_conv_2d") for step in steps)


@pytest.mark.parametrize("path", float_models(), ids=lambda path: path.stem)
def test_float_model(path, corpus, tarsia, tmp_path, watch):
    if not path.exists():
        pytest.skip(f"{path} has not been generated: set TARSIA_ZOO")
    session = Session(path)
    inputs = [input_for(like, corpus) for like in session.inputs()]
    workload = Workload(tarsia, tmp_path, path, inputs)
    launches = check_model(workload, watch)
    if path.stem.startswith("mobilenet_v2"):
        assert launches <= count_convolutions(workload) + 3


# Of Sandler et al.'s table: the expansion, the channels, the repeats and the first stride.
BOTTLENECKS = [
    *((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2)),
    *((6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)),
]


def bottleneck(c, x, inputs, expansion, outputs, stride):
    wide = inputs * expansion
    y = c.convolution(x, inputs, wide, **RELU6) if expansion > 1 else x
    if stride == 1:
        y = c.depthwise(y, wide, **RELU6)
    else:
        y = c("PAD", y, indices([(0, 0), (0, 1), (0, 1), (0, 0)]))
        y = c.depthwise(y, wide, **window_options(VALID, (2, 2)), **RELU6)
    y = c.convolution(y, wide, outputs)
    return c("ADD", x, y) if (stride, inputs) == (1, outputs) else y


def mobilenet_v2():
    """As Keras converts it, with random weights and a small image."""
    c = Case("mobilenet_v2", 0)
    x = c.convolution(c.input((1, 64, 64, 3)), 3, 32, (3, 3), strideH=2, strideW=2, **RELU6)
    channels = 32
    for expansion, outputs, repeats, stride in BOTTLENECKS:
        for repeat in range(repeats):
            x = bottleneck(c, x, channels, expansion, outputs, 1 if repeat else stride)
            channels = outputs
    x = c("MEAN", c.convolution(x, channels, 1280, **RELU6), indices([1, 2]))
    c("SOFTMAX", c("FULLY_CONNECTED", x, c.values((1000, 1280), 0.03), c.values([1000])), beta=1)
    return c.nodes


def test_mobilenet_v2_launches_a_kernel_for_each_convolution_and_three_more(
    tarsia, tmp_path, watch
):
    workload = Workload.of_cases(tarsia, tmp_path, [mobilenet_v2()])
    assert count_convolutions(workload) == 52
    assert 52 <= check_model(workload, watch) <= 52 + 3
    assert watch.count("clCreateProgramWithSource") < 52 / 3
