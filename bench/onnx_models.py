"""The ONNX models that the benchmark times and the tests check, with their files and inputs."""

import fcntl
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path

from huggingface_hub import hf_hub_download

from bench import onnx_inputs as inputs
from bench.speed_set import CORPUS, ROOT

CACHE = ROOT / ".cache" / "onnx"


class Arithmetic(Enum):
    FLOAT32 = "float32"
    FLOAT16 = "float16"
    QUANTIZED = "8-bit"


@dataclass(frozen=True)
class OnnxModel:
    name: str
    path: Callable[[], Path]  # downloads or exports the file if it is missing
    # Each gives all the inputs. The first is the benchmark's; a dynamic model has a second size.
    inputs: tuple[Callable[[], inputs.Arrays], ...]
    arithmetic: Arithmetic = Arithmetic.FLOAT32


def in_corpus(name: str) -> Callable[[], Path]:
    return lambda: CORPUS / "models" / name


def downloaded(repository: str, name: str) -> Path:
    path = CACHE / repository / name
    if not path.exists():
        print(f"Downloading {name} of {repository}. This is done once.", file=sys.stderr)
        hf_hub_download(repository, name, local_dir=CACHE / repository)
    return path


def exported(name: str) -> Path:
    """One of timm's models, exported by a PyTorch that is installed for the purpose."""
    path = CACHE / "timm" / name / "model.onnx"
    path.parent.parent.mkdir(parents=True, exist_ok=True)
    with (CACHE / "export.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in several processes
        if path.exists():
            return path
        print(f"Exporting {name} to {path}. This is done once.", file=sys.stderr)
        environment = ROOT / ".cache" / "torch"
        subprocess.run([ROOT / "scripts" / "make-torch-venv", environment], check=True)
        # An interrupted run must not leave a graph without its weights.
        with tempfile.TemporaryDirectory(dir=CACHE) as staging:
            folder = Path(staging) / name
            folder.mkdir()
            command: list[str | Path] = [environment / "bin" / "python", "-m", "bench.onnx_export"]
            command += [name, folder / path.name]
            subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
            folder.replace(path.parent)
    return path


MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = (partial(inputs.sentences, 128), partial(inputs.sentences, 37, 9, 22))

MODELS = (
    OnnxModel(
        "basic_pitch",
        in_corpus("basic-pitch/nmp.onnx"),
        (partial(inputs.chords, 1), partial(inputs.chords, 2)),
    ),
    OnnxModel("dtln", in_corpus("dtln/model_1.onnx"), (inputs.speech_spectrum,)),
    OnnxModel(
        "magika",
        in_corpus("magika/standard_v3_3.onnx"),
        (
            partial(inputs.file_ends, "coral/coco_labels.txt"),
            partial(inputs.file_ends, "coral/COPYRIGHT", inputs.ANIMAL, "tflite-support/vocab.txt"),
        ),
    ),
    OnnxModel(
        "micro_kws_qdq",
        in_corpus("mlonmcu/micro_kws_m_static_qdq.onnx"),
        (
            partial(inputs.keyword_spectrograms, "yes"),
            partial(inputs.keyword_spectrograms, "no", "noise", "silence"),
        ),
        Arithmetic.QUANTIZED,
    ),
    OnnxModel(
        "shufflenet_v2_int8",
        in_corpus("onnx-models/shufflenet-v2-12-int8.onnx"),
        (inputs.imagenet_photograph,),
        Arithmetic.QUANTIZED,
    ),
    OnnxModel(
        "silero_vad",
        in_corpus("silero-vad/silero_vad.onnx"),
        (partial(inputs.speech_chunks, 1, 576, 16000), partial(inputs.speech_chunks, 3, 288, 8000)),
    ),
    OnnxModel("ultraface", in_corpus("ultraface/version-RFB-320.onnx"), (inputs.centred_portrait,)),
    OnnxModel(
        "squeezenet_fp16",
        in_corpus("winml/SqueezeNet_fp16.onnx"),
        (inputs.float16_photograph,),
        Arithmetic.FLOAT16,
    ),
    OnnxModel("mnist", in_corpus("winml/mnist.onnx"), (inputs.digit,)),
    OnnxModel(
        "yunet",
        in_corpus("yunet/yunet_n_dynamic.onnx"),
        (partial(inputs.portraits, 1, 320, 320), partial(inputs.portraits, 2, 160, 224)),
    ),
    OnnxModel("minilm", partial(downloaded, MINILM, "onnx/model.onnx"), SENTENCES),
    OnnxModel("resnet18", partial(exported, "resnet18.a1_in1k"), (inputs.imagenet_photograph,)),
)

# The tests check these too.
FURTHER_MODELS = (
    OnnxModel(
        "minilm_quantized",
        partial(downloaded, MINILM, "onnx/model_quantized.onnx"),
        SENTENCES,
        Arithmetic.QUANTIZED,
    ),
)
