"""Firmware for a Cortex-M4, under QEMU, gives this machine's bytes."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from installation import call

pytestmark = pytest.mark.cortex_m

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "cortex-m"
FIRMWARE = BUILD / "firmware.elf"
QEMU = ("qemu-system-arm", "-machine", "mps2-an386", "-nographic", "-semihosting", "-kernel")
LARGE_BLOCK = 1 << 20
KEYWORDS = "mlperf-tiny/kws_ref_model"
MODELS = [KEYWORDS, "mlperf-tiny/pretrainedResnet_quant", "tflite-micro/person_detect"]


@dataclass
class Board:
    corpus: Path
    binary: Path
    folder: Path

    def model(self, name):
        return self.corpus / "models" / f"{name}.tflite"

    def build(self, name, backend, block=LARGE_BLOCK, operators_of=None):
        settings = {
            "TARSIA_HOST_COMMAND": self.binary,
            "TARSIA_MODEL": self.model(operators_of or name),
            "TARSIA_CPU_BACKEND": backend == "cpu",
            "FIRMWARE_MODEL": self.model(name),
            "FIRMWARE_BLOCK_BYTES": block,
        }
        definitions = [f"-D{key}={value}" for key, value in settings.items()]
        call("cmake", "--preset", "cortex-m", *definitions, cwd=ROOT)
        call("cmake", "--build", BUILD)

    def run(self, status=0):
        """Returns what the firmware prints."""
        options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "timeout": 120}
        return call(*QEMU, FIRMWARE, status=status, **options).stderr

    def measure(self):
        lines = (line.partition(": ") for line in self.run().splitlines())
        return {name: int(number) for name, _, number in lines}


@pytest.fixture
def board(corpus, binary, tmp_path):
    return Board(corpus, binary, tmp_path)


def functions():
    rows = [
        line.split() for line in call("arm-none-eabi-readelf", "-sW", FIRMWARE).stdout.split("\n")
    ]
    return {row[-1] for row in rows if "FUNC" in row}


def section_bytes():
    rows = [line.split() for line in call("arm-none-eabi-size", "-A", FIRMWARE).stdout.splitlines()]
    return {row[0]: int(row[1]) for row in rows if row and row[0].startswith(".")}


def describe(name, backend, used):
    sizes = section_bytes()
    code = sizes[".text"] + sizes.get(".ARM.exidx", 0) + sizes[".data"]
    ram = sizes[".data"] + sizes[".bss"] + used["stack"]
    return (
        f"{name}, {backend} backend: flash {code:,} + model {sizes['.model']:,}; RAM {ram:,}, of"
        f" which block {used['block']:,} (arena {used['arena']:,}) and stack {used['stack']:,}"
    )


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("name", MODELS)
def test_the_output_is_the_hosts_in_the_block_that_is_stated(board, tarsia, capsys, name, backend):
    model, data = board.model(name), board.folder / "input.bin"
    [port] = json.loads(tarsia("inspect", "--json", model).stdout)["inputs"]
    assert port["type"] == "int8"
    np.random.default_rng(0).integers(-128, 128, port["shape"], np.int8).tofile(data)
    tarsia("run", model, "-i", data, "-o", board.folder, "--backend", backend)
    expected = np.load(board.folder / "0.npy")
    assert len(np.unique(expected)) > 1

    board.build(name, backend)
    board.build(name, backend, block=board.measure()["block"])
    (board.folder / "output.bin").unlink()
    used = board.measure()
    assert (board.folder / "output.bin").read_bytes() == expected.tobytes()
    assert used["stack"] < section_bytes()[".stack"]
    with capsys.disabled():
        print(f"\n{describe(name, backend, used)}", end=" ")


def test_there_is_no_heap_and_no_kernel_of_another_operator(board):
    board.build(KEYWORDS, "cpu")
    names = functions()
    assert {"prepare_depthwise", "prepare_softmax"} <= names
    assert not names & {"malloc", "_malloc_r", "_sbrk", "_vfprintf_r", "_svfprintf_r"}
    assert not names & {"prepare_attention", "prepare_binary", "prepare_update"}
    assert not [name for name in names if "lstm" in name]


def test_a_missing_operator_names_the_option(board):
    board.build("mlperf-tiny/pretrainedResnet_quant", "cpu", operators_of=KEYWORDS)
    message = "unsupported add (node 3 and 2 more: left out of this build by TARSIA_OPERATORS"
    assert message in board.run(status=1)


def test_operators_that_need_other_shapes_than_the_files_are_built(board, tarsia):
    name = "../one/nnpackage/examples/v1.0.0/while_dynamic/while_dynamic"
    assert json.loads(tarsia("inspect", "--json", board.model(name)).stdout)["unsupported"]
    np.random.default_rng(0).random((28, 28), np.float32).tofile(board.folder / "input.bin")
    tarsia("run", board.model(name), "-i", board.folder / "input.bin", "-o", board.folder)
    board.build(name, "cpu")
    board.run()
    found = np.fromfile(board.folder / "output.bin", np.float32)
    np.testing.assert_allclose(found, np.load(board.folder / "0.npy").ravel(), atol=1e-4)


def test_a_block_that_is_too_small_is_an_error(board):
    board.build(KEYWORDS, "cpu", block=8192)
    assert "in a block of 8192 bytes" in board.run(status=1)
