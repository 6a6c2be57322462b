"""The same calls give the same answers from our libtensorflowlite_c.so and from TensorFlow's."""

import json
import re
import shutil
import sys
import threading
import wave
from ctypes import byref
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from cli_support import signature
from installation import call
from subgraphs import Model
from tflite_c import CANCELLED, ERROR, OK, OURS, THEIRS, Library, dimensions

from bench.entries import noise

ROOT = Path(__file__).resolve().parents[2]
HEADERS = ROOT / "compat" / "include"
FASHION = ROOT / "examples" / "fashion-mnist" / "model.tflite"


def assert_alike(found, expected):
    """Arrays may differ by rounding, and nothing else at all."""
    if isinstance(expected, list | tuple):
        for ours, theirs in zip(found, expected, strict=True):
            assert_alike(ours, theirs)
    elif isinstance(expected, np.ndarray):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        is_float = expected.dtype == np.float32
        allowed = 1e-3 * np.abs(expected).max(initial=0) if is_float else expected.itemsize == 1
        np.testing.assert_allclose(found.astype(float), expected, rtol=0, atol=allowed)
    else:
        assert found == expected


def on_both(script):
    """`script` takes a library, and yields what it observes."""
    expected = list(script(Library(THEIRS)))
    assert_alike(list(script(Library(OURS))), expected)
    return expected


def ports(lib, interpreter, side):
    count = getattr(lib, f"InterpreterGet{side}TensorCount")(interpreter)
    return [getattr(lib, f"InterpreterGet{side}Tensor")(interpreter, n) for n in range(count)]


def run_seeded(lib, interpreter, seed):
    generator = np.random.default_rng(seed)
    for tensor in ports(lib, interpreter, "Input"):
        lib.write(tensor, noise(lib.shape(tensor), lib.dtype(tensor), generator))
    assert lib.InterpreterInvoke(interpreter) == OK
    return [lib.read(tensor) for tensor in ports(lib, interpreter, "Output")]


@pytest.mark.parametrize(
    "name",
    [
        "pretrainedResnet",
        "kws_ref_model",
        "face_detection_short_range",
        "hand_landmark_lite",
        "okay_nabu",
        "trained_lstm",
    ],
)
def test_real_model_is_described_and_run_alike(corpus, name):
    (path,) = corpus.glob(f"models/*/{name}.tflite")

    def script(lib):
        interpreter = lib.open(path)
        yield [lib.describe(tensor) for tensor in ports(lib, interpreter, "Input")]
        yield lib.InterpreterInvoke(interpreter), lib.InterpreterAllocateTensors(interpreter)
        for side in "Input", "Output":
            tensors = ports(lib, interpreter, side)
            numbers = getattr(lib, f"Interpreter{side}TensorIndices")(interpreter)[: len(tensors)]
            yield numbers, [lib.describe(tensor) for tensor in tensors]
            yield [lib.describe(lib.InterpreterGetTensor(interpreter, n)) for n in numbers]
        yield [run_seeded(lib, interpreter, seed) for seed in range(3)]
        lib.InterpreterDelete(interpreter)

    assert on_both(script)[1] == (ERROR, OK)


def test_variable_tensors_can_be_saved_restored_and_reset(corpus):
    (path,) = corpus.glob("models/*/trained_lstm.tflite")

    def script(lib):
        interpreter = lib.open(path)
        lib.InterpreterAllocateTensors(interpreter)
        variables = ports(lib, interpreter, "Variable")
        yield len(variables), run_seeded(lib, interpreter, 0)
        saved = [lib.read(tensor) for tensor in variables]
        yield saved, run_seeded(lib, interpreter, 1)
        for tensor, values in zip(variables, saved, strict=True):
            lib.write(tensor, -values)
        yield run_seeded(lib, interpreter, 1), [lib.read(tensor) for tensor in variables]
        yield lib.InterpreterResetVariableTensors(interpreter)
        yield [lib.read(tensor) for tensor in variables]

    assert on_both(script)[0][0] == 2


def test_constants_have_their_data_and_scales():
    def script(lib):
        interpreter = lib.open(FASHION)
        number = 0
        while tensor := lib.InterpreterGetTensor(interpreter, number):
            if tensor.contents.allocation_type == 1:
                yield number, lib.describe(tensor), lib.read(tensor).tobytes()
            number += 1

    assert any(len(facts["zero points"]) > 1 for _, facts, _ in on_both(script))


@pytest.fixture
def written(tmp_path):
    def write(model):
        (tmp_path / "model.tflite").write_bytes(model.pack())
        return tmp_path / "model.tflite"

    return write


def test_inputs_take_any_shape_and_outputs_may_depend_on_data(written):
    model = Model()
    graph = model.main
    values = graph.input(shape=(-1, 4))
    # First, since TensorFlow infers nothing after a dynamic node until it runs.
    curve = graph.apply("TANH", values)
    mask = graph.apply("GREATER", values, graph.constant(0), dtype=np.bool)
    places = graph.apply("WHERE", mask, dtype=np.int64, shape=(-1, 2))
    graph.returns(curve, places, values)
    path = written(model)

    def script(lib):
        interpreter = lib.open(path)
        (tensor,) = ports(lib, interpreter, "Input")
        yield lib.InterpreterAllocateTensors(interpreter)
        yield [lib.describe(output) for output in ports(lib, interpreter, "Output")]
        for shape in (3, 4), (3, 4), (2, 7), (2, 3, 5), (6,), (3, 4):
            yield lib.InterpreterResizeInputTensor(interpreter, 0, *dimensions(*shape))
            yield lib.shape(tensor), lib.TensorByteSize(tensor), lib.InterpreterInvoke(interpreter)
            yield lib.InterpreterAllocateTensors(interpreter)
            yield [run_seeded(lib, interpreter, seed) for seed in range(2)]

    on_both(script)


def names_of(lib, runner, side):
    count = getattr(lib, f"SignatureRunnerGet{side}Count")(runner)
    return [getattr(lib, f"SignatureRunnerGet{side}Name")(runner, n) for n in range(count)]


def test_signature_runners_share_state_and_keep_their_tensors(written):
    model = Model()
    store, load = model.main, model.graph()
    first, second = store.input(shape=(3,)), store.input(shape=(3,))
    difference = store.apply("SUB", first, second, shape=(3,))
    store.node("ASSIGN_VARIABLE", [store.handle("kept"), difference])
    store.returns(difference)
    factor = load.input(shape=(-1, 1))
    kept = load.apply("READ_VARIABLE", load.handle("kept"), shape=(3,))
    product, total = load.apply("MUL", kept, factor), load.apply("ADD", kept, factor)
    load.returns(product, total)
    model.model.signatureDefs = [
        signature("store", 0, {"zebra": first, "ant": second}, {"out": difference}),
        signature("load", 1, {"factor": factor}, {"product": product, "a sum": total}),
    ]
    path = written(model)

    def script(lib):
        interpreter = lib.open(path)
        count = lib.InterpreterGetSignatureCount(interpreter)
        keys = [lib.InterpreterGetSignatureKey(interpreter, index) for index in range(count)]
        yield keys, bool(lib.InterpreterGetSignatureRunner(interpreter, b"absent"))
        storer, loader = (
            lib.InterpreterGetSignatureRunner(interpreter, key) for key in (b"store", b"load")
        )
        yield [names_of(lib, one, side) for one in (storer, loader) for side in ("Input", "Output")]
        yield bool(lib.SignatureRunnerGetInputTensor(loader, b"zebra"))
        yield lib.SignatureRunnerResizeInputTensor(loader, b"factor", *dimensions(2, 1))
        yield [lib.SignatureRunnerAllocateTensors(runner) for runner in (loader, storer)]
        lib.write(lib.SignatureRunnerGetInputTensor(loader, b"factor"), [2, 10])
        for turn in range(2):
            lib.write(lib.SignatureRunnerGetInputTensor(storer, b"zebra"), [5, 7, turn])
            lib.write(lib.SignatureRunnerGetInputTensor(storer, b"ant"), [1, 2, 3])
            yield [lib.SignatureRunnerInvoke(runner) for runner in (storer, loader)]
            yield lib.read(lib.InterpreterGetOutputTensor(interpreter, 0))
            yield lib.read(lib.SignatureRunnerGetOutputTensor(loader, b"a sum"))
            yield lib.read(lib.SignatureRunnerGetOutputTensor(loader, b"product"))
            lib.write(lib.SignatureRunnerGetInputTensor(loader, b"factor"), [2, 10])

    np.testing.assert_array_equal(on_both(script)[-1], [[8, 10, -4], [40, 50, -20]])


def test_xnnpack_options_are_settings(tmp_path):
    def script(lib):
        settings = lib.XNNPackDelegateOptionsDefault()
        yield settings.num_threads, settings.flags, settings.weight_cache_file_path
        settings.num_threads = 3
        settings.weight_cache_file_path = bytes(tmp_path / "weights")
        threads = len(list(Path("/proc/self/task").iterdir()))
        options = lib.InterpreterOptionsCreate()
        lib.InterpreterOptionsAddDelegate(options, lib.XNNPackDelegateCreate(byref(settings)))
        interpreter = lib.open(FASHION, options)
        lib.InterpreterOptionsDelete(options)
        yield lib.InterpreterAllocateTensors(interpreter), run_seeded(lib, interpreter, 0)
        yield len(list(Path("/proc/self/task").iterdir())) - threads
        lib.InterpreterDelete(interpreter)

    assert on_both(script)[-1] == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["weights", "weights.tarsia"]


def test_cancelling_ends_an_endless_run(written):
    model = Model()
    count = model.main.input(np.int32)
    values = {model.main.input(shape=(2,)): (np.float32, (2,))}
    model.main.returns(
        *model.loop(
            model.main, count, values, lambda body, _, x: [body.apply("TANH", x, shape=(2,))]
        )
    )
    path = written(model)

    def script(lib):
        yield lib.InterpreterCancel(lib.open(path))
        options = lib.InterpreterOptionsCreate()
        yield lib.InterpreterOptionsEnableCancellation(options, True)
        interpreter = lib.open(path, options)
        lib.InterpreterAllocateTensors(interpreter)
        lib.write(ports(lib, interpreter, "Input")[0], 2**31 - 1)
        outcome = []
        runner = threading.Thread(target=lambda: outcome.append(lib.InterpreterInvoke(interpreter)))
        runner.start()
        while runner.is_alive():
            assert lib.InterpreterCancel(interpreter) == OK
            runner.join(0.01)
        lib.write(ports(lib, interpreter, "Input")[0], 3)
        yield outcome[0], lib.InterpreterInvoke(interpreter)

    assert on_both(script) == [ERROR, OK, (CANCELLED, OK)]


def exported(library):
    listing = call("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).stdout
    return {name for name in listing.split() if name != "VERS_1.0"}


def test_exports_are_the_headers_functions_under_tensorflows_names_and_version():
    text = "".join(header.read_text() for header in (HEADERS / "tensorflow").rglob("*.h"))
    declared = re.findall(r"^TFL_CAPI_EXPORT\b[^(;]*?\b(TfLite\w+)\(", text, re.MULTILINE)
    assert exported(OURS) == {f"{name}@@VERS_1.0" for name in declared}
    assert exported(OURS) <= exported(THEIRS)


# ---- A client that is not ours ----

LISTENER = """
import json, sys, wave
from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures, Model

with wave.open(sys.argv[1]) as sound:
    features = list(MicroWakeWordFeatures().process_streaming(sound.readframes(sound.getnframes())))
listener = MicroWakeWord.from_builtin(Model(sys.argv[2]))
chances = [listener.process_streaming_prob(frame) for frame in features]
print(json.dumps([listener.lib._name, [float(chance or 0) for chance in chances]]))
"""


def speak(words, path):
    """With a second of silence on each side, at the 16 kHz that the client wants."""
    call("espeak-ng", "-v", "en-us", "-s", "140", "-w", path, words)
    with wave.open(str(path)) as sound:
        rate = sound.getframerate()
        samples = np.pad(np.frombuffer(sound.readframes(sound.getnframes()), np.int16), rate)
    places = np.arange(0, len(samples), rate / 16000)
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(np.interp(places, np.arange(len(samples)), samples).astype(np.int16))
    return path


@pytest.mark.parametrize(("model", "words"), [("alexa", "Alexa"), ("okay_nabu", "Okay Nahboo")])
def test_wake_word_package_runs_unchanged_with_its_library_replaced(model, words, tmp_path):
    swapped = tmp_path / "swapped"
    package = shutil.copytree(files("pymicro_wakeword"), swapped / "pymicro_wakeword")
    shutil.copy(OURS, package / "lib")
    sounds = speak(words, tmp_path / "yes.wav"), speak("Good morning to you", tmp_path / "no.wav")

    command = (sys.executable, "-m", "pymicro_wakeword", "--model", model, *sounds)
    verdicts = call(*command, cwd=swapped).stdout
    assert verdicts == call(*command, cwd=tmp_path).stdout
    assert verdicts.split()[1::2] == ["detected", "not-detected"]

    command = (sys.executable, "-c", LISTENER, sounds[0], model)
    library, found = json.loads(call(*command, cwd=swapped).stdout)
    _, expected = json.loads(call(*command, cwd=tmp_path).stdout)
    assert Path(library).is_relative_to(swapped)
    print(f"largest difference: {np.abs(np.subtract(found, expected)).max():.4f}")
    np.testing.assert_allclose(found, expected, atol=0.02)
