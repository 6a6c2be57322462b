"""`run --stream`: frames from files and pipes, state, and carried outputs."""

import json
import signal
import subprocess
import wave

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from cli_support import echo_model, mutants, npy, parse_json, tensor
from session import Session
from test_cli_sound import PCM, REAL, float_wav, wav

pytest_plugins = ["cli_workspace"]

ROWS = np.arange(44, dtype=np.float32).reshape(11, 4)


def streamed(space, model, *arguments, **options):
    """The report, and each output's frames."""
    result = space.call("run", model, "--stream", *arguments, "-o", "out", "--json", **options)
    paths = sorted((space.folder / "out").iterdir())
    return parse_json(result.stdout), [np.load(path) for path in paths]


@pytest.fixture(params=["file", "pipe"])
def echo(request, space):
    """Streams bytes through a model that gives back its frames."""

    def run(port, name, content, *options):
        model = space.model(echo_model(port))
        with (space.folder / space.write(name, content)).open("rb") as file:
            source = name if request.param == "file" else "-"
            report, (frames,) = streamed(space, model, "-i", source, *options, stdin=file)
        return report, frames

    return run


def test_a_wake_word_model_keeps_its_state(space, corpus):
    model = corpus / "models" / "micro-wake-word" / "okay_nabu.tflite"
    frames = np.random.default_rng(0).integers(-128, 128, (200, 1, 3, 40), np.int8)
    session = Session(model)
    expected = np.stack([session.run(frame)[0].copy() for frame in frames])
    report, (found,) = streamed(space, model, "-i", space.write("x.npy", frames))
    np.testing.assert_array_equal(found, expected, strict=True)
    values = [frame["outputs"][0]["values"] for frame in report["frames"]]
    np.testing.assert_array_equal(values, expected[:, 0] / 256)

    fresh = np.stack([Session(model).run(frame)[0].copy() for frame in frames[:20]])
    assert (fresh != expected[:20]).any()
    litert = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    runner = litert.get_signature_runner()
    theirs = np.stack([runner(input_audio=frame)["dense"] for frame in frames])
    np.testing.assert_allclose(np.int32(found), theirs, atol=2)


def test_a_voice_detector_on_overlapping_frames(space, corpus):
    model = corpus / "models" / "silero-vad" / "silero_vad.onnx"
    clip = corpus / "inputs" / "tflite-micro" / "yes_1000ms.wav"
    options = ["-i", "sr=16000", "--shape", "input=1x576", "--hop", 512, "--carry", "stateN=state"]
    report, (found, _) = streamed(space, model, "-i", clip, *options)
    with wave.open(str(clip)) as file:
        samples = np.frombuffer(file.readframes(16000), np.int16) / np.float32(32768)
    samples = np.pad(samples, (0, 576))
    oracle = onnxruntime.InferenceSession(model)
    state, expected = np.zeros((2, 1, 128), np.float32), []
    for start in range(0, 16000 - 64, 512):
        feed = {"input": samples[None, start : start + 576], "state": state, "sr": np.array(16000)}
        speech, state = oracle.run(None, feed)
        expected.append(speech)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert found.max() > 0.9
    assert report["frames"][10]["seconds"] == pytest.approx(0.32)
    assert [output["name"] for output in report["frames"][0]["outputs"]] == ["output"]


@pytest.mark.parametrize("name", ["model_1.onnx", "model_1.tflite"])
def test_a_carried_state_may_start_from_a_file(space, corpus, name):
    folder = corpus / "models" / "dtln"
    generator = np.random.default_rng(0)
    frames = generator.random((20, 257), np.float32)
    state = generator.random((1, 2, 128, 2), np.float32)
    files = ["-i", space.write("x.npy", frames), "-i", space.write("state.npy", state)]
    _, (masks, states) = streamed(space, folder / name, *files, "--carry", "1=input_3")
    oracle = onnxruntime.InferenceSession(folder / "model_1.onnx")
    for frame, found in zip(frames, masks, strict=True):
        mask, state = oracle.run(None, {"input_2": frame[None, None], "input_3": state})
        np.testing.assert_allclose(found, mask, atol=1e-4)
    np.testing.assert_allclose(states[-1], state, atol=1e-3)


@pytest.mark.parametrize("shape", [(3, 1, 3, 4), (3, 3, 4), (9, 4), (1, 9, 4)])
def test_frames_are_stacked_or_end_to_end(echo, shape):
    _, frames = echo(tensor(np.float32, [1, 3, 4]), "x.npy", npy(ROWS[:9].reshape(shape)))
    np.testing.assert_array_equal(frames, ROWS[:9].reshape(3, 1, 3, 4), strict=True)


@pytest.mark.parametrize(("name", "content"), [("x.npy", npy(ROWS)), ("x.bin", ROWS.tobytes())])
def test_a_hop_overlaps_frames(echo, name, content):
    report, frames = echo(tensor(np.float32, [4, 4]), name, content, "--hop", 3)
    np.testing.assert_array_equal(frames, [ROWS[0:4], ROWS[3:7], ROWS[6:10]])
    assert "the last 16 bytes" in report["notes"][0]


def test_raw_frames_may_start_as_a_header_does(echo):
    _, frames = echo(tensor(np.uint8, [1]), "x.bin", b"RIFE")
    assert frames.tobytes() == b"RIFE"


def test_a_stack_sizes_dynamic_axes(echo):
    _, frames = echo(tensor(np.float32, [-1, -1]), "x.npy", npy(ROWS))
    np.testing.assert_array_equal(frames, ROWS[:, None], strict=True)


def test_a_sound_is_mixed_cut_and_padded(echo):
    report, frames = echo(tensor(np.float32, [1, 60]), "x.wav", wav(PCM, 8000, channels=2))
    mono = np.pad(REAL.reshape(-1, 2).mean(1), (0, 40))
    np.testing.assert_array_equal(frames, np.float32(mono).reshape(4, 1, 60))
    assert [frame["seconds"] for frame in report["frames"]] == [0, 0.0075, 0.015, 0.0225]


def test_other_inputs_stay_constant_and_a_carried_one_starts_at_zero(space):
    ports = [
        tensor(np.int8, [4], "last", 0.5, 7),
        tensor(np.float32, [4]),
        tensor(np.int32, [2], "k"),
    ]
    model = space.model(echo_model(*ports))
    files = ["-i", space.write("x.npy", ROWS), "-i", space.write("k.npy", np.int32([5, 6]))]
    _, (last, _, constant) = streamed(space, model, *files, "--carry", "x=last")
    np.testing.assert_array_equal(last, np.vstack([np.zeros(4), ROWS[:-1]]) * 2 + 7)
    np.testing.assert_array_equal(constant, [[5, 6]] * 11)


def test_results_come_before_the_end_and_survive_an_interruption(space, binary):
    model = space.model(echo_model(tensor(np.uint8, [2])))
    command = [binary, "run", model, "--stream", "-i", "-", "-o", "out", "--json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, cwd=space.folder, **pipes) as process:
        process.stdin.write(b"\1\2")
        text = process.stdout.readline() + process.stdout.readline()
        process.stdin.write(b"\3\4")
        line = process.stdout.readline()
        assert json.loads(line.lstrip(b","))["outputs"][0]["values"] == [3, 4]
        process.send_signal(signal.SIGINT)
        report = parse_json(text + line + process.stdout.read())
    assert (process.returncode, report["complete"], len(report["frames"])) == (0, True, 2)
    np.testing.assert_array_equal(np.load(space.folder / "out" / "0.npy"), [[1, 2], [3, 4]])


def test_text_has_a_line_for_each_frame(space):
    arguments = ["run", space.model(echo_model(tensor(np.float32, [1, 4]))), "--stream"]
    arguments += ["-i", space.write("x.npy", ROWS)]
    assert space.call(*arguments).stdout.split("\n")[1].split() == ["1", "4", "5", "6", "7"]
    labelled = space.call(*arguments, "--labels", space.write("names", "a\nb\nc\nd\n")).stdout
    assert labelled.split("\n")[1].split() == ["1", "7.0000", "d", "(3)"]


def test_labels_are_read_once_for_all_frames(space, tarsia):
    arguments = ["run", space.model(echo_model(tensor(np.float32, [1, 4]))), "--stream"]
    arguments += ["-i", space.write("x.npy", ROWS), "--labels", "/dev/stdin"]
    lines = tarsia(*arguments, input="a\nb\nc\nd\n", cwd=space.folder).stdout.split("\n")
    assert [line.split()[2] for line in lines[: len(ROWS)]] == ["d"] * len(ROWS)


@pytest.mark.parametrize(
    ("port", "name", "content", "options", "phrase"),
    [
        (tensor(np.int8, [1, 3, 40], scale=0.1), "x.wav", wav(PCM), "", "of the features"),
        (tensor(np.float32, [1, 1, 257]), "x.wav", wav(PCM), "", "expected features"),
        (tensor(np.int8, [1960], "x", 0.1, -128), "x.wav", wav(PCM), "", "expected features"),
        (tensor(np.float32, [-1, -1]), "x.wav", wav(PCM), "", "--shape x=1x512"),
        (tensor(np.float32, [3, 5]), "x.npy", npy(ROWS), "", "wrong shape"),
        (tensor(np.int8, [4]), "x.npy", npy(ROWS), "", "wrong type"),
        (tensor(np.float32, [12, 4]), "x.npy", npy(ROWS), "", "found 176 bytes"),
        (tensor(np.float32, [2, 4]), "x.npy", npy(ROWS), "--hop 3", "at most 2"),
        (tensor(np.float32, [4]), "x.npy", npy(ROWS), "--carry y=x", "the outputs ('x')"),
    ],
    ids=range(9),
)
def test_refusals(space, port, name, content, options, phrase):
    arguments = ["run", space.model(echo_model(port)), "--stream", "-i", space.write(name, content)]
    space.refuses([*arguments, *options.split()], phrase)


def test_an_input_without_a_source_or_with_the_wrong_one(space):
    model = space.model(echo_model(tensor(np.float32, [4]), tensor(np.float32, [3], "state")))
    arguments = ["run", model, "--stream", "-i", space.write("x.npy", ROWS)]
    space.refuses(arguments, "--carry OUTPUT=state")
    space.refuses([*arguments, "--carry", "x=state"], "the size of input 'state'")


def test_a_number_in_place_of_a_file(space):
    model = space.model(echo_model(tensor(np.int64, [], "rate"), tensor(np.int8, [2], scale=0.5)))
    rate, values = space.outputs(model, "-i", "-3", "-i", "rate=16000")
    assert (rate, list(values)) == (16000, [-6, -6])
    space.refuses(["run", model, "-i", "1.5", "-i", "0"], "its int64 can hold, found 1.5")
    space.refuses(["run", model, "-i", "1", "-i", "100"], "its int8 can hold, found 100")


@pytest.mark.parametrize("missing", [1, 16])
def test_an_array_cut_short_on_a_pipe_is_not_complete(space, missing):
    model = space.model(echo_model(tensor(np.float32, [4])))
    with (space.folder / space.write("x", npy(ROWS)[:-missing])).open("rb") as file:
        arguments = ("run", model, "--stream", "-i", "-", "-o", "out", "--json")
        result = space.call(*arguments, stdin=file, check=False)
    assert result.returncode == 1
    assert f"truncated: expected {missing} more bytes" in result.stderr
    report = parse_json(result.stdout)
    assert (len(report["frames"]), report["complete"]) == (len(ROWS) - 1, False)
    assert not list((space.folder / "out").iterdir())


def test_damaged_headers_on_a_pipe(space):
    model = space.model(echo_model(tensor(np.float32, [4])))
    good = [wav(PCM[:20]), npy(ROWS)]
    cut = [good[0][:30], good[1][:30], float_wav(REAL), b""]
    for content in [*cut, *mutants(good[0], 30, 44), *mutants(good[1], 30, 70)]:
        with (space.folder / space.write("x", content)).open("rb") as file:
            result = space.call("run", model, "--stream", "-i", "-", stdin=file, check=False)
        assert result.returncode in ((1,) if content in cut else (0, 1))
