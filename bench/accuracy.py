"""Trains with `tarsia train`, and compares its accuracy with LiteRT's on the exported file.

The small CNN is then quantised with `tarsia quantize`, and measured again.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tarsia.versus.litert_peer import open_interpreter

from bench import labelled
from bench.arguments import add_shared
from bench.small_cnn import small_cnn

EMBEDDER = "models/tf-examples/mobilenet_v2_035_96_embedder.tflite"
QUANTISED = "models/coral/mobilenet_v2_1.0_224_quant.tflite"
# The embedder's metadata states another range than the one it was trained on.
ZERO_TO_ONE = ("--mean", "0", "--std", "255")
FASHION_TEST_IMAGES = 10000
FASHION_GOAL = 0.9
MOST_QUANTISING_LOSS = 0.01


@dataclass(frozen=True)
class Outcome:
    name: str
    test_images: int
    accuracy: float
    litert_accuracy: float
    seconds: float
    peak_rss_bytes: int | None


@dataclass(frozen=True)
class Trainer:
    binary: Path
    folder: Path
    threads: int = 1

    @property
    def export(self) -> Path:
        return self.folder / "trained.tflite"

    def train(self, *words: str | Path) -> dict[str, Any]:
        return self.call("train", *words, "-o", self.export)

    def call(self, *words: str | Path) -> dict[str, Any]:
        command = [self.binary, *words, "--threads", str(self.threads), "--json"]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip())
        return dict(json.loads(done.stdout), seconds=time.perf_counter() - start)


def litert_classes(path: Path, samples: Iterator[NDArray[Any]]) -> NDArray[np.int64]:
    interpreter = open_interpreter(path, 1)
    source, scores = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    classes = []
    for sample in samples:
        interpreter.set_tensor(
            source["index"], sample.astype(source["dtype"]).reshape(source["shape"])
        )
        interpreter.invoke()
        classes.append(interpreter.get_tensor(scores["index"]).argmax())
    return np.array(classes)


def outcome(name: str, report: dict[str, Any], is_right: NDArray[np.bool_]) -> Outcome:
    accuracies = report["validation_accuracy"], float(is_right.mean())
    return Outcome(name, len(is_right), *accuracies, report["seconds"], report["peak_rss_bytes"])


def train_small_cnn(trainer: Trainer, epochs: int, count: int | None = None) -> Outcome:
    """On Fashion-MNIST's own files, or on the first `count` training images."""
    model = trainer.folder / "small_cnn.tflite"
    model.write_bytes(small_cnn())
    images, labels = labelled.fashion_files("train")
    if count is not None:
        images, labels = trainer.folder / "images.npy", trainer.folder / "labels.npy"
        for path, array in zip(
            (images, labels), labelled.read_fashion("train", count), strict=True
        ):
            np.save(path, array)
    test_images, test_labels = labelled.fashion_files("t10k")
    report = trainer.train(
        *(model, "--data", images, "--targets", labels, "--from-scratch"),
        *("--validation-data", test_images, "--validation-targets", test_labels),
        *("--epochs", str(epochs), "--batch-size", "64"),
        *("--learning-rate", "0.004", "--schedule", "cosine"),
    )
    pixels, wanted = labelled.read_fashion("t10k", FASHION_TEST_IMAGES)
    found = litert_classes(trainer.export, (image / 255 for image in pixels))
    return outcome("small CNN from random weights, Fashion-MNIST", report, found == wanted)


def quantize_small_cnn(trainer: Trainer) -> Outcome:
    """The last export, to int8 with the command's defaults. It sees no test image until then."""
    quantised = trainer.folder / "quantised.tflite"
    test_images, test_labels = labelled.fashion_files("t10k")
    report = trainer.call(
        *("quantize", trainer.export, "--data", labelled.fashion_files("train")[0]),
        *("--validation-data", test_images, "--validation-targets", test_labels, "-o", quantised),
    )
    pixels, wanted = labelled.read_fashion("t10k", FASHION_TEST_IMAGES)
    found = litert_classes(quantised, (image / 255 for image in pixels))
    accuracies = report["quantized_accuracy"], float(np.mean(found == wanted))
    return Outcome("the same, quantised to int8", len(wanted), *accuracies, report["seconds"], None)


def preprocess(path: Path, side: int, is_float: bool) -> NDArray[Any]:
    grey = Image.open(path).convert("F").resize((side, side), Image.Resampling.BILINEAR)
    pixels = np.dstack([np.asarray(grey)] * 3)
    return np.asarray(pixels / 255 if is_float else np.floor(pixels + 0.5))


def fine_tune(trainer: Trainer, model: Path, photos: Path, options: Sequence[str] = ()) -> Outcome:
    """A float model gets pixels from 0 to 1. LiteRT's classes are named by the export's labels."""
    source = open_interpreter(model, 1).get_input_details()[0]
    is_float = source["dtype"] == np.float32
    checkpoint = trainer.folder / "checkpoint"
    checkpoint.unlink(missing_ok=True)
    words: list[str | Path] = [model, "--data", photos / "train", "--checkpoint", checkpoint]
    words += [*(ZERO_TO_ONE if is_float else ()), *options]
    report = trainer.train(*words, "--validation-split", "0")
    # With no epochs left, it only measures. After each epoch, that would take most of the time.
    tested = trainer.train(*words, "--validation-data", photos / "test")
    report["validation_accuracy"] = tested["validation_accuracy"]
    paths = sorted(photos.glob("test/*/*.png"))
    samples = (preprocess(path, source["shape"][1], is_float) for path in paths)
    with zipfile.ZipFile(trainer.export) as archive:
        (label_file,) = archive.namelist()
        names = np.array(archive.read(label_file).decode().splitlines())
    is_right = names[litert_classes(trainer.export, samples)] == [
        path.parent.name for path in paths
    ]
    return outcome(" ".join([f"{model.stem}, {photos.name}", *options]), report, is_right)


def run_fine_tuning(trainer: Trainer, corpus: Path) -> Iterator[Outcome]:
    labelled.write_faces(trainer.folder / "faces")
    labelled.write_garments(trainer.folder / "garments", test_count=300)
    for photos in trainer.folder / "faces", trainer.folder / "garments":
        yield fine_tune(trainer, corpus / EMBEDDER, photos)
        yield fine_tune(trainer, corpus / EMBEDDER, photos, ["--train-all"])
        yield fine_tune(trainer, corpus / QUANTISED, photos)


def print_row(result: Outcome) -> None:
    cells = [
        result.name,
        result.test_images,
        f"{result.accuracy:.2%}",
        f"{result.litert_accuracy:.2%}",
    ]
    peak = "" if result.peak_rss_bytes is None else f"{result.peak_rss_bytes / 2**20:.1f}"
    cells += [f"{result.seconds:.0f}", peak]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__)
    add = parser.add_argument
    add("--only", choices=["scratch", "fine-tuning"], help="default: both")
    add("--threads", type=int, default=1, help="default: 1")
    add_shared(parser, "--build", "--corpus")
    arguments = parser.parse_args()
    print("| training | test images | Tarsia | LiteRT on the export | seconds | peak MiB |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(arguments.build / "tarsia", Path(folder), arguments.threads)
        if arguments.only != "scratch":
            for result in run_fine_tuning(trainer, arguments.corpus):
                print_row(result)
        if arguments.only != "fine-tuning":
            print_row(result := train_small_cnn(trainer, epochs=5))
            if min(result.accuracy, result.litert_accuracy) < FASHION_GOAL:
                sys.exit(f"bench: the small CNN is below {FASHION_GOAL:.0%}")
            print_row(quantised := quantize_small_cnn(trainer))
            if result.litert_accuracy - quantised.litert_accuracy >= MOST_QUANTISING_LOSS:
                sys.exit("bench: quantising the small CNN loses a point of accuracy or more")


if __name__ == "__main__":
    try:
        main()
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
