"""Runs on a folder of images."""

import os
import pty
import shutil
import subprocess

import numpy as np
import pytest
from cli_support import echo_model, parse_json, read_to_the_end, tensor
from model_builder import Node, Tensor, build_model, constant, indices, state, variable
from picture_support import pixels_of, run_litert, values_of, write_picture

pytest_plugins = ["cli_workspace"]

F32 = np.float32
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


def mean_colour():
    return Node("MEAN", [variable(np.zeros((1, 4, 4, 3), F32)), indices([1, 2])], Tensor(F32))


def colours(space, pictures, *options, labels=None):
    """The arguments that run a classifier of red, green and blue on these pictures."""
    for name, colour in pictures.items():
        write_picture(space, f"in/{name}", 8, 6, colour)
    given = ["--labels", space.write("labels.txt", labels)] if labels else []
    return ["run", space.model(build_model([mean_colour()])), "-i", "in", *given, *options]


def test_each_image_gets_literts_answer(space, corpus):
    model = corpus / "models/coral/mobilenet_v2_1.0_224_quant.tflite"
    for name, folder in [("parrot.jpg", "macaw"), ("hot_dog.jpg", "hot_dog"), ("owl.jpg", "macaw")]:
        (space.folder / "in" / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(corpus / "inputs/coral" / name, space.folder / "in" / folder)
    labels = corpus / "inputs/coral/imagenet_labels.txt"
    report = space.json("run", model, "-i", "in", "--labels", labels)
    assert values_of(report, "correct", "images") == [True, False, True]
    for image in report["images"][::2]:
        scores = run_litert(model, pixels_of(space.folder / image["file"], (224, 224)))[0]
        assert image["outputs"][0]["top"][0]["index"] == scores.argmax()


def test_detections_and_drawings_are_those_of_single_runs(space, corpus):
    model = corpus / "models/tflite-support/coco_ssd_mobilenet_v1_quant.tflite"
    (space.folder / "in/deep").mkdir(parents=True)
    names = ["cat_720p.jpg", "deep/grace_hopper.bmp"]
    for name in names:
        shutil.copy(corpus / "inputs/coral" / name.split("/")[-1], space.folder / "in" / name)
    words = ["run", model, "-i", "in/", "--draw", "in/drawn"]
    assert space.call(*words).stdout.split()[:2] == ["cat_720p.jpg", "cat"]
    for name, image in zip(names, space.json(*words)["images"], strict=True):
        alone = space.json("run", model, "-i", f"in/{name}", "--draw", "alone.png")
        assert image["detections"] == alone["detections"] != []
        drawing = space.folder / f"in/drawn/{name}.png"
        assert drawing.read_bytes() == (space.folder / "alone.png").read_bytes()


def test_state_does_not_pass_from_image_to_image(space):
    colour = mean_colour()
    weights = constant(np.eye(3, dtype=F32))
    inputs = [colour.output, weights, weights, constant(np.zeros(3, F32)), state(F32, (1, 3))]
    words = colours(space, {"a.png": RED, "b.png": GREEN}, "-o", "out")
    space.model(build_model([colour, Node("RNN", inputs, Tensor(F32))]))
    space.call(*words)
    np.testing.assert_allclose(np.load(space.folder / "out/b.png/0.npy"), [[0, 1, 0]], atol=1e-6)


def test_a_dynamic_input_follows_each_image_beside_a_fixed_file(space):
    model = space.model(echo_model(tensor(F32, [2], "k"), tensor(np.uint8, [1, -1, -1, 3])))
    sizes = {"a.png": (5, 7), "b.bmp": (9, 2), "c.png": (5, 7)}
    for name, size in sizes.items():
        write_picture(space, f"in/{name}", *size, (ord(name[0]), 2, 3))
    space.call("run", model, "-i", "x=in", "-i", space.write("k.npy", F32([4, 5])), "-o", "out")
    for name in sizes:
        constants, image = (np.load(space.folder / f"out/{name}/{n}.npy") for n in range(2))
        assert constants.tolist() == [4, 5]
        np.testing.assert_array_equal(image[0], pixels_of(space.folder / "in" / name))


def test_unreadable_files_are_reported_and_passed(space):
    words = colours(space, {"red/b.png": RED, "red/d.png": GREEN}, labels="red\ngreen\nblue")
    space.write("in/red/a.jpg", "")
    space.write("in/red/c.png", (space.folder / "in/red/b.png").read_bytes()[:50])
    space.write("in/readme.txt", "This is not an image.")
    result = space.call(*words, "--json", check=False)
    report = parse_json(result.stdout)
    assert (result.returncode, report["failed"], report["accuracy"]) == (1, 2, 0.5)
    assert ["error" in image for image in report["images"]] == [True, False, True, False]
    assert "an empty file" in report["images"][0]["error"]
    result = space.call(*words, check=False)
    assert result.returncode == 1
    assert result.stdout.splitlines()[:5] == [
        "red/b.png  red 1.00",
        "red/d.png  green 1.00  (wrong)",
        "",
        "accuracy 50.0% (1 of 2)",
        "   50.0%  red (1 of 2)",
    ]
    failures = [line for line in result.stderr.splitlines() if line.startswith("tarsia: ")]
    assert [line.split(": ")[1] for line in failures] == ["in/red/a.jpg", "in/red/c.png", "in"]
    assert failures[-1].endswith("2 of 4 images failed")


def test_a_folder_of_nothing_but_unreadable_files(space):
    words = colours(space, {"a.png": RED}, "--json")
    space.write("in/a.png", "")
    result = space.call(*words, check=False)
    assert (result.returncode, parse_json(result.stdout)["failed"]) == (1, 1)


@pytest.mark.parametrize(
    ("folders", "labels", "correct"),
    [
        (["Brick_Red", "lime", "sky"], "brick red\ngreen, lime\nsky, navy", [True] * 3),
        (["b", "c", "d"], "background\nc\nb\nd", [False, False, True]),
        (["a", "b", "other"], "a\nb\nc", [True, True, None]),
        (["0", "02", "1"], None, [True, False, False]),
        (["0", "1", "2"], "a\nb\nc", [True] * 3),
        (["1", "2", "3"], None, [True] * 3),
        (["x", "y", "z"], "a\nb\nc", [None] * 3),
        (["x", "y"], None, [None] * 2),
    ],
)
def test_sub_folders_as_classes(space, folders, labels, correct):
    pictures = {f"{name}/a.png": c for name, c in zip(folders, [RED, GREEN, BLUE], strict=False)}
    report = space.json(*colours(space, {**pictures, "zz_loose.png": RED}, labels=labels))
    assert [image.get("correct") for image in report["images"]] == [*correct, None]
    counted = [answer for answer in correct if answer is not None]
    assert report.get("accuracy") == (pytest.approx(np.mean(counted)) if counted else None)
    assert any("accuracy" in note for note in report["notes"]) == (None in correct)


def test_labels_are_read_once_and_notes_given_once(space):
    words = colours(space, {"a.png": RED, "b.png": BLUE}, "--labels", "/dev/stdin")
    result = space.call(*words, input="r\ng\nb")
    assert result.stdout.startswith("a.png  r 1.00\nb.png  b 1.00\n")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--draw", "out"], "cannot be read so"),
        (["--draw", "out.png"], "expected a folder"),
        (["--draw", "./in/"], "that of the images"),
        (["--labels", "gone.txt"], "gone.txt"),
        (["-o", "model.tflite"], "cannot make the folder"),
        (["--backend", "abacus"], "abacus"),
    ],
)
def test_what_would_fail_for_every_image_fails_once(space, options, phrase):
    words = colours(space, {"a.png": RED, "b.png": BLUE}, *options)
    space.refuses(words, phrase)
    space.refuses([*words, "--json"], phrase)


def test_a_model_that_takes_no_images(space):
    words = colours(space, {"a.png": RED, "b.png": BLUE})
    space.model(echo_model(tensor(F32, [2, 5, 5, 5])))
    space.refuses(words, "an image suits only")
    space.model(echo_model(tensor(F32, [1, 4, 4, 3]), tensor(F32, [1, 4, 4, 3], "y")))
    space.refuses([*words, "-i", "in"], "at most one input")


def test_a_terminal_gets_a_progress_bar_that_is_taken_away(space, binary):
    terminal, line = pty.openpty()
    words = [binary, *colours(space, {"a.png": RED, "b.png": BLUE}, "--json")]
    done = subprocess.run(words, cwd=space.folder, stdout=subprocess.PIPE, stderr=line, check=True)
    os.close(line)
    shown = read_to_the_end(terminal)
    os.close(terminal)
    assert shown.startswith("\rimages [....................]   0%  1 of 2")
    assert "\r\x1b[Knote: " in shown
    assert len(parse_json(done.stdout)["images"]) == 2


def test_a_pipe_named_as_an_image_is_skipped(space):
    arguments = colours(space, {"red.png": RED})
    os.mkfifo(space.folder / "in" / "pipe.jpg")
    report = space.json(*arguments)
    assert values_of(report, "file", "images") == ["in/red.png"]
    assert any("skipped 1 file, such as in/pipe.jpg" in note for note in report["notes"])
