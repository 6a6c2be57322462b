"""The cross-built command, under QEMU, gives this machine's results on real models."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from cli_support import assert_refused, pack
from tarsia.versus.inputs import noise
from test_models import DYNAMIC_RANGE_TOLERANCE, FLOAT_TOLERANCE, photograph, rms_distance

BUILD = Path(__file__).resolve().parents[2] / "build"
TYPES = {
    schema.TensorType.FLOAT32: np.float32,
    schema.TensorType.INT8: np.int8,
    schema.TensorType.UINT8: np.uint8,
    schema.TensorType.INT16: np.int16,
}
SYSTEMS = {
    "aarch64": ("qemu-aarch64", "/usr/aarch64-linux-gnu"),
    "arm32": ("qemu-arm", "/usr/arm-linux-gnueabihf"),
}


@dataclass(frozen=True)
class Core:
    preset: str
    name: str
    isas: tuple[str, ...]

    def __call__(self, *arguments, check=True):
        emulator, libraries = SYSTEMS[self.preset]
        program = BUILD / self.preset / "tarsia"
        command = [emulator, "-cpu", self.name, "-L", libraries, program, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0 or not check, result.stderr
        return result


CORTEX_A7 = Core("arm32", "cortex-a7", ("generic",))
CORES = [
    Core("aarch64", "cortex-a53", ("generic", "neon")),
    Core("aarch64", "cortex-a76", ("generic", "neon", "dotprod")),
    Core("aarch64", "max", ("generic", "neon", "dotprod", "i8mm")),
    CORTEX_A7,
]
INTEGER_MODELS = [
    "arm-ml-zoo/ds_cnn_small_int16",
    "arm-ml-zoo/ssd_mobilenet_v3_int8",  # 5x5 filters, tables, products and means
    "coral/mobilenet_v1_0.25_128_quant",  # weights with a zero point
    "micro-wake-word/okay_nabu",
    "mlperf-tiny/ad01_int8",
    "mlperf-tiny/kws_ref_model",
    "mlperf-tiny/pretrainedResnet_quant",
    "mlperf-tiny/vww_96_int8",
    "tflite-micro/micro_speech_quantized",
    "tflite-micro/person_detect",
    "tflite-micro/trained_lstm_int8",
]
FLOAT_MODELS = [
    "mediapipe/face_detection_short_range",
    "mlperf-tiny/pretrainedResnet",
    "mlperf-tiny/vww_96_float",
    "tflite-micro/trained_lstm",
]


@pytest.fixture(
    params=[pytest.param(core, marks=getattr(pytest.mark, core.preset)) for core in CORES],
    ids=lambda core: core.name,
)
def core(request):
    return request.param


def expose_inner_tensors(graph):
    """A classifier's few, saturated outputs would hide most differences."""
    tensors = [int(node.outputs[0]) for node in graph.operators if len(node.outputs) != 0]
    numeric = [number for number in tensors if graph.tensors[number].type in TYPES]
    chosen = {numeric[(len(numeric) - 1) // 2], numeric[-2]} - set(graph.outputs)
    graph.outputs = [*graph.outputs, *sorted(chosen)]


def prepare_run(corpus, name, folder):
    """Returns the command's arguments."""
    model = schema.ModelT.InitFromPackedBuf((corpus / "models" / f"{name}.tflite").read_bytes())
    graph = model.subgraphs[0]
    expose_inner_tensors(graph)
    model.signatureDefs = None
    (folder / "model.tflite").write_bytes(pack(model))
    (tensor,) = (graph.tensors[number] for number in graph.inputs)
    values = noise(tuple(tensor.shape), TYPES[tensor.type], np.random.default_rng(0))
    if values.ndim == 4 and values.shape[3] == 3:
        values = photograph(corpus / "inputs" / "coral" / "grace_hopper.bmp", values)
    np.save(folder / "input.npy", values)
    return ["run", folder / "model.tflite", "-i", folder / "input.npy", "--threads", 2]


def read_arrays(folder):
    return [np.load(path) for path in sorted(folder.glob("*.npy"))]


def output_pairs(core, tarsia, arguments, folder):
    core(*arguments, "-o", folder / "arm")
    tarsia(*arguments, "-o", folder / "host")
    expected = read_arrays(folder / "host")
    assert any(len(np.unique(output)) > 8 for output in expected), "the outputs show too little"
    return zip(read_arrays(folder / "arm"), expected, strict=True)


def test_detects_the_instruction_sets(core):
    assert sorted(core("isas").stdout.split()) == sorted(core.isas)


def test_chooses_the_best_kernels(core, corpus):
    model = corpus / "models" / "mlperf-tiny" / "kws_ref_model.tflite"
    assert f"integer gemm {core.isas[-1]}" in core("plan", model, "--json").stdout


@pytest.mark.arm32
@pytest.mark.parametrize("batch", [2**15, 2**16, 2**16 + 1])
def test_sizes_beyond_32_bits_are_refused(batch, corpus):
    """With 2**16 images the first feature map has 2**32 bytes, which would wrap to none."""
    model = corpus / "models" / "mlperf-tiny" / "pretrainedResnet.tflite"
    result = CORTEX_A7("plan", model, "--shape", f"{batch}x32x32x3", check=False)
    assert_refused(result, "exceed the address space")


@pytest.mark.parametrize("name", INTEGER_MODELS)
def test_integer_model_gives_the_same_bytes(core, name, tarsia, corpus, tmp_path):
    arguments = prepare_run(corpus, name, tmp_path)
    for found, expected in output_pairs(core, tarsia, arguments, tmp_path):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_float_model_agrees(core, name, tarsia, corpus, tmp_path):
    arguments = prepare_run(corpus, name, tmp_path)
    for found, expected in output_pairs(core, tarsia, arguments, tmp_path):
        assert np.abs(found - expected).max() <= FLOAT_TOLERANCE * np.abs(expected).max()


def test_dynamic_range_model_agrees(core, tarsia, corpus, tmp_path):
    arguments = prepare_run(corpus, "mlperf-tiny/kws_ref_model_float32", tmp_path)
    for found, expected in output_pairs(core, tarsia, arguments, tmp_path):
        assert rms_distance(found, expected) <= DYNAMIC_RANGE_TOLERANCE * rms_distance(expected, 0)


def test_training_agrees(core, tarsia, corpus, tmp_path):
    """Two steps of a MobileNet. The second's gradients depend on all of the first."""
    like = np.zeros((1, 96, 96, 3), np.float32)
    names = ("parrot.jpg", "grace_hopper.bmp")
    photographs = [photograph(corpus / "inputs" / "coral" / name, like) for name in names]
    np.save(tmp_path / "x.npy", (np.concatenate(photographs) + 1) / 2)
    np.save(tmp_path / "y.npy", np.array([1, 0], np.int32))
    arguments = [
        *("train", corpus / "models" / "mlperf-tiny" / "vww_96_float.tflite", "--json"),
        *("--data", tmp_path / "x.npy", "--targets", tmp_path / "y.npy", "--threads", 2),
        *("--batch-size", 2, "--epochs", 2, "--optimizer", "sgd", "--learning-rate", 1e-3),
    ]
    found = json.loads(core(*arguments, "--gradients", tmp_path / "arm").stdout)
    # Portable C, so that no host's rounding puts a value on the other side of a ReLU's kink.
    host = tarsia(*arguments, "--gradients", tmp_path / "host", "--isa", "generic")
    losses = [epoch["loss"] for epoch in json.loads(host.stdout)["epochs"]]
    assert losses[1] < 0.9 * losses[0]
    assert [epoch["loss"] for epoch in found["epochs"]] == pytest.approx(losses, FLOAT_TOLERANCE)
    gradients = read_arrays(tmp_path / "host")
    assert gradients
    for ours, expected in zip(read_arrays(tmp_path / "arm"), gradients, strict=True):
        assert np.abs(ours - expected).max() <= FLOAT_TOLERANCE * np.abs(expected).max()
