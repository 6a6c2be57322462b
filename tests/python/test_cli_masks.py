"""A segmenter's mask, drawn with its legend."""

import numpy as np
import pytest
from picture_support import GREY, changed, pixels_of, pull_strings, run_litert, values_of
from PIL import Image

pytest_plugins = ["cli_workspace"]

F32 = np.float32
BIRD = 3
# The legend takes the top left corner, which these masks leave clear.
LEGEND = np.s_[:70, :150]


def mask_overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize(
    ("model", "size", "is_float"),
    [
        ("coral/deeplabv3_mnv2_dm05_pascal_quant", 513, False),
        ("tflite-support/deeplabv3", 257, True),
    ],
)
def test_the_drawn_bird_is_as_good_as_literts(space, corpus, model, size, is_float):
    path, inputs = corpus / f"models/{model}.tflite", corpus / "inputs/coral"
    picture = inputs / "bird_segmentation.bmp"
    truth = np.asarray(Image.open(inputs / "bird_segmentation_mask.bmp")) == BIRD
    pixels = pixels_of(picture, (size, size))
    output = run_litert(path, F32(pixels) / 127.5 - 1 if is_float else pixels)[0][0]
    classes = Image.fromarray(np.uint8(output.argmax(-1) if is_float else output))
    theirs = np.asarray(classes.resize((513, 513), Image.Resampling.NEAREST)) == BIRD

    labels = inputs / "pascal_voc_segmentation_labels.txt"
    report = space.json("run", path, "-i", picture, "--labels", labels, "--draw", "out.png")
    assert values_of(report, "label", "mask")[:2] == ["background", "bird"]
    # A tint is half the class's colour, and an outline all of it.
    drawn, original = (pixels_of(file).astype(int) for file in (space.folder / "out.png", picture))
    colour = np.median((2 * drawn - original)[truth], axis=0)
    ours = np.any([abs(c - colour).max(-1) <= 2 for c in (drawn, 2 * drawn - original)], axis=0)
    ours[LEGEND] = False
    print(f"{mask_overlap(ours, truth):.4f} beside LiteRT's {mask_overlap(theirs, truth):.4f}")
    assert mask_overlap(ours, truth) > mask_overlap(theirs, truth) - 0.005 > 0.7
    assert report["mask"][1]["share"] == pytest.approx(ours.mean(), abs=0.001)


def test_a_person_by_one_probability(space, corpus):
    path = corpus / "models/mediapipe/selfie_segmentation.tflite"
    picture = corpus / "inputs/coral/grace_hopper.bmp"
    output = run_litert(path, F32(pixels_of(picture, (256, 256))) / 255)[0]
    for threshold in (0.5, 0.99):
        report = space.json("run", path, "-i", picture, "--threshold", threshold)
        shares = {entry["label"]: entry["share"] for entry in report["mask"]}
        assert shares["foreground"] == pytest.approx(np.mean(output >= threshold), abs=0.005)


# The lower right quarter of a grid of 20 rows and 40 columns.
QUARTER = np.kron([[0, 0], [0, 1]], np.ones((10, 20), np.int64))
ONE_HOT = np.eye(3, dtype=F32)[QUARTER]
FORMS = {
    "numbers": QUARTER[None],
    "numbers without a batch": np.int32(QUARTER),
    "bytes in one channel": np.uint8(QUARTER)[None, ..., None],
    "truths": QUARTER[None, None] == 1,
    "scores last": ONE_HOT[None],
    "scores first": ONE_HOT.transpose(2, 0, 1)[None].copy(),
    "a probability last": F32(QUARTER)[None, ..., None] / 2 + 0.2,
    "a probability first": F32(QUARTER)[None, None] / 2 + 0.2,
    "logits": F32(QUARTER)[None, None] * 4 - 3.75,
}


@pytest.mark.parametrize("shape", [(1, 20, 40, 3), (1, 3, 80, 160)])
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_a_mask(space, form, shape):
    report = space.json(*pull_strings(space, FORMS[form], shape=shape), "--draw", "out.png")
    assert values_of(report, "index", "mask") == [0, 1]
    assert values_of(report, "share", "mask") == pytest.approx([0.75, 0.25], abs=0.001)
    drawn = changed(space.folder / "out.png", space.folder / "x.png")
    assert drawn[LEGEND].mean() > 0.2
    drawn[LEGEND] = False
    assert mask_overlap(drawn, np.kron(QUARTER, np.ones((10, 10))) == 1) > 0.998


@pytest.mark.parametrize("shape", [(1, 4, 4, 3), (1, 3, 4, 4)])
def test_a_cube_of_scores_is_laid_out_as_the_input(space, shape):
    scores = np.zeros((1, 4, 4, 4), F32)
    scores[np.s_[..., 2] if shape[3] == 3 else np.s_[:, 2]] = 1
    words = pull_strings(space, scores, shape=shape)
    report = space.json(*words, "--draw=out.png", "--labels", space.write("l.txt", "a\nb\nc\nd"))
    assert report["mask"] == report["outputs"][0]["top"] == [{"index": 2, "label": "c", "share": 1}]


@pytest.mark.parametrize(
    ("mode", "painted", "share"),
    [("crop", np.s_[200:300, 200:], 0.25), ("letterbox", np.s_[200:, 200:], 0.25)],
)
def test_the_mask_follows_the_resizing(space, mode, painted, share):
    words = pull_strings(space, QUARTER[None], shape=(1, 20, 40, 3), size=(400, 400))
    report = space.json(*words, "--resize", mode, "--draw", "out.png")
    assert report["mask"][1]["share"] == pytest.approx(share, abs=0.001)
    pixels = pixels_of(space.folder / "out.png")
    expected = np.zeros((400, 400), bool)
    expected[painted] = True
    coloured = np.ptp(pixels, axis=-1) > 0
    coloured[LEGEND] = False
    assert mask_overlap(coloured, expected) > 0.99
    assert (pixels[320:, :190] < GREY).all() == (mode == "crop")


def test_a_first_class_that_is_no_background_is_painted(space):
    words = pull_strings(space, QUARTER[None], shape=(1, 20, 40, 3))
    space.call(*words, "--labels", space.write("labels.txt", "road\ncar"), "--draw", "out.png")
    pixels = pixels_of(space.folder / "out.png")
    assert len({tuple(pixels[150, 100]), tuple(pixels[150, 300]), (GREY,) * 3}) == 3


@pytest.mark.parametrize("labels", ["person", "background\nperson"])
def test_labels_of_one_probability(space, labels):
    words = pull_strings(space, FORMS["a probability last"], shape=(1, 20, 40, 3))
    report = space.json(*words, "--labels", space.write("labels.txt", labels), "--draw=out.png")
    assert report["mask"][1]["label"] == "person"
    assert not any("by number" in note for note in report["notes"])


def test_a_threshold_needs_a_probability(space):
    for form, above in [("a probability last", 0.75), ("logits", 0.6)]:
        words = pull_strings(space, FORMS[form], shape=(1, 20, 40, 3))
        assert values_of(space.json(*words, "--threshold", above), "index", "mask") == [0]
    words = pull_strings(space, FORMS["scores last"], shape=(1, 20, 40, 3))
    space.refuses([*words, "--threshold=0.5"], "one probability a pixel")


def test_a_grid_of_other_proportions_is_no_mask(space):
    space.refuses([*pull_strings(space, QUARTER[None]), "--draw=out.png"], "int64 1x20x40")


def test_numbers_that_are_no_classes(space):
    words = pull_strings(space, np.int64([[[-1, 2**40], [-5, 2**16]]]))
    assert space.json(*words, "--draw=out.png")["mask"] == []
