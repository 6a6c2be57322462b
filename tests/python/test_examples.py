"""The C examples, built and run outside the checkout against an installation."""

import itertools
import re
import subprocess
import wave

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from installation import EXAMPLES, call
from PIL import Image

FASHION = EXAMPLES / "fashion-mnist"
MODEL = FASHION / "model.tflite"


def litert(model, values):
    interpreter = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    (port,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.set_tensor(port["index"], values.reshape(port["shape"]))
    interpreter.invoke()
    return interpreter.get_tensor(result["index"]).ravel()


def feed(data, *command):
    return subprocess.run(command, input=data, capture_output=True, check=False)


def signed(image):
    return (np.asarray(image) ^ 0x80).view(np.int8)


def test_the_table_lists_every_example():
    text = (EXAMPLES / "README.md").read_text()
    for source in EXAMPLES.glob("*.c"):
        assert f"| [`{source.name}`]({source.name})" in text


@pytest.mark.parametrize("name", ["parrot.jpg", "owl.jpg"])
def test_photo(examples, corpus, name):
    model = corpus / "models" / "coral" / "mobilenet_v1_0.25_128_quant.tflite"
    photo, labels = (corpus / "inputs" / "coral" / file for file in (name, "imagenet_labels.txt"))
    pixels = np.asarray(Image.open(photo).convert("RGB"))
    rows, columns = (np.arange(128) * size // 128 for size in pixels.shape[:2])
    scores = litert(model, pixels[rows][:, columns]) / 256
    printed = call(examples / "photo", model, labels, photo).stdout
    best, score, label = re.fullmatch(r"class (\d+), score (\S+): (.*)\n", printed).groups()
    assert int(best) == scores.argmax()
    assert float(score) == pytest.approx(scores.max(), abs=0.05)
    assert label == labels.read_text().splitlines()[scores.argmax()]
    assert "Not a JPEG" in call(examples / "photo", model, labels, labels, status=1).stderr
    assert "1xHxWx3" in call(examples / "photo", MODEL, labels, photo, status=1).stderr


def test_static_buffer(examples):
    images = sorted((FASHION / "images").glob("*.png"))
    assert images
    for image in images:
        pixels = signed(Image.open(image))
        result = feed(pixels.tobytes(), examples / "static_buffer", MODEL)
        assert result.returncode == 0, result.stderr
        found = np.frombuffer(result.stdout, np.int8).astype(int)
        np.testing.assert_allclose(found, litert(MODEL, pixels), atol=1)
    assert b"shorter" in feed(b"x", examples / "static_buffer", MODEL).stderr


def test_stream(examples, corpus):
    model = corpus / "models" / "silero-vad" / "silero_vad.onnx"
    with wave.open(str(corpus / "inputs" / "tflite-micro" / "yes_1000ms.wav")) as file:
        data = file.readframes(16000)
    samples = np.pad(np.frombuffer(data, np.int16) / np.float32(32768), (64, 0))
    oracle = onnxruntime.InferenceSession(model)
    state, expected = np.zeros((2, 1, 128), np.float32), []
    for start in range(0, len(samples) - 575, 512):
        frame = samples[None, start : start + 576]
        speech, state = oracle.run(None, {"input": frame, "state": state, "sr": np.array(16000)})
        expected.append(speech.item())
    result = feed(data, examples / "stream", model)
    assert result.returncode == 0, result.stderr
    found = [float(line.split()[-1]) for line in result.stdout.splitlines()]
    np.testing.assert_allclose(found, expected, atol=2e-4)
    assert min(found) < 0.2 < 0.9 < max(found)
    assert feed(data, examples / "stream", MODEL).returncode == 1


def test_train(examples, tmp_path):
    trained = tmp_path / "halves.tflite"
    call(examples / "train", MODEL, trained)
    for number, top in enumerate((0, 14)):
        pixels = np.zeros((28, 28), np.uint8)
        pixels[top : top + 14] = 160
        assert litert(trained, signed(pixels)).argmax() == number


def test_custom_operator(examples):
    values = np.linspace(-3, 3, 13)
    found = np.array(call(examples / "custom_operator", *values).stdout.split(), float)
    np.testing.assert_allclose(found, np.tanh(values + np.sin(values) ** 2), atol=1e-5)


def test_planner(examples):
    _, *lines, summary = call(examples / "planner").stdout.splitlines()
    buffers = np.array([line.split()[1:] for line in lines], int)
    sizes, begins, ends, offsets = buffers.T
    for one, other in itertools.permutations(range(len(buffers)), 2):
        if begins[one] < ends[other] and begins[other] < ends[one]:
            assert not offsets[one] <= offsets[other] < offsets[one] + sizes[one]
    peak = max(sizes[(begins <= time) & (time < ends)].sum() for time in begins)
    assert (offsets + sizes).max() == peak
    assert summary == f"an arena of {peak} bytes in place of {sizes.sum()}, and none is smaller"
