"""Inputs of the kinds that the ONNX models were trained on, from the corpus or from a seed.

Each public function gives all of one model's inputs, in the model's order.
"""

import wave
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.speed_set import CORPUS

Arrays = list[NDArray[Any]]

SAMPLES = CORPUS / "inputs"
SPEECH = "lyra/sample1_16kHz.wav"
SPEECH_START = 16000  # past the silence before the first word
PORTRAIT = "coral/grace_hopper.bmp"
ANIMAL = "coral/parrot.jpg"


def _planes(name: str, height: int, width: int, mode: str = "RGB") -> NDArray[np.float32]:
    """One NCHW image, from 0 to 255."""
    with Image.open(SAMPLES / name) as image:
        pixels = np.atleast_3d(np.asarray(image.convert(mode).resize((width, height))))
    return np.array(pixels.transpose(2, 0, 1)[None], np.float32, order="C")


def _sound(name: str) -> NDArray[np.float32]:
    with wave.open(str(SAMPLES / name)) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2")
    return np.asarray(samples / 32768, np.float32)


def _magnitudes(frames: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.abs(np.fft.rfft(frames)), np.float32)


def _state(*shape: int) -> NDArray[np.float32]:
    """Of a recurrent cell in mid-stream. Zeros would leave its own weights out of the result."""
    return np.random.default_rng(0).uniform(-0.5, 0.5, shape).astype(np.float32)


def imagenet_photograph() -> Arrays:
    mean = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
    deviation = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]
    return [(_planes(ANIMAL, 224, 224) / 255 - mean) / deviation]


def float16_photograph() -> Arrays:
    """Blue, green and red. The model is unsure of this one, so several scores count."""
    return [np.array(_planes(PORTRAIT, 224, 224)[:, ::-1], np.float16, order="C")]


def digit() -> Arrays:
    return [_planes("tflite-micro/sample7.png", 28, 28, "L")]


def centred_portrait() -> Arrays:
    return [(_planes(PORTRAIT, 240, 320) - 127) / 128]


def portraits(batch: int, height: int, width: int) -> Arrays:
    """Blue, green and red, from 0 to 255. Every second image is mirrored."""
    image = _planes(PORTRAIT, height, width)[:, ::-1]
    return [np.concatenate([image[..., :: (-1) ** index] for index in range(batch)]).copy()]


def chords(batch: int) -> Arrays:
    """Two seconds of three plucked notes, over faint noise."""
    generator = np.random.default_rng(0)
    seconds = np.arange(43844) / 22050
    pitches = 440 * 2 ** (generator.integers(-24, 12, (batch, 3, 1)) / 12)
    notes = sum(np.sin(2 * np.pi * pitches * order * seconds) / order for order in range(1, 5))
    sound = 0.15 * np.exp(-seconds) * np.sum(notes, axis=1)
    return [(sound + generator.normal(0, 0.01, sound.shape)).astype(np.float32)[..., None]]


def speech_spectrum() -> Arrays:
    frame = _sound(SPEECH)[SPEECH_START : SPEECH_START + 512]
    return [_magnitudes(frame)[None, None], _state(1, 2, 128, 2)]


def speech_chunks(batch: int, length: int, rate: int) -> Arrays:
    samples = _sound(SPEECH)[SPEECH_START :: 16000 // rate]
    chunks = samples[: batch * length].reshape(batch, length).copy()
    return [chunks, _state(2, batch, 128), np.array(rate, np.int64)]


def keyword_spectrograms(*words: str) -> Arrays:
    """For each word, 49 frames of 40 logarithmic bands, from 0 to about 26."""
    sounds = np.stack([_sound(f"tflite-micro/{word}_1000ms.wav") for word in words])
    frames = np.lib.stride_tricks.sliding_window_view(sounds, 480, axis=1)[:, ::320]
    edges = np.cumsum(np.geomspace(1.5, 14, 40)).astype(int)
    bands = np.add.reduceat(_magnitudes(frames), edges, axis=-1)
    return [(4 * np.log1p(10 * bands)).astype(np.float32).reshape(len(words), -1)]


def file_ends(*names: str) -> Arrays:
    """The first and last 1024 bytes of each file. 256 pads a short one."""
    rows = np.full((len(names), 2048), 256, np.int32)
    for row, name in zip(rows, names, strict=True):
        content = np.frombuffer((SAMPLES / name).read_bytes(), np.uint8)
        count = min(len(content), 1024)
        row[:count], row[-count:] = content[:count], content[-count:]
    return [rows]


def sentences(*lengths: int) -> Arrays:
    """BERT's tokens, mask and segments, padded to the longest."""
    first, last, words = 101, 102, (2000, 30000)
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    tokens = np.random.default_rng(0).integers(*words, mask.shape) * mask
    tokens[:, 0] = first
    tokens[np.arange(len(lengths)), np.array(lengths) - 1] = last
    return [tokens, mask, np.zeros_like(mask)]
