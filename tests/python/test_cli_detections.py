"""A detector's boxes, listed and drawn."""

import itertools

import flatbuffers
import numpy as np
import onnx
import pytest
from cli_support import build_table, with_metadata
from flatbuffers import flexbuffers
from model_builder import Encoding, Node, Tensor, build_model, constant, indices, variable
from onnx_support import model_of, node, run_oracle
from picture_support import (
    GREY,
    box_overlap,
    boxes_of,
    changed,
    pixels_of,
    pull_strings,
    puppet,
    run_litert,
    values_of,
    write_picture,
)

pytest_plugins = ["cli_workspace"]

F32 = np.float32
SSD = "models/tflite-support/coco_ssd_mobilenet_v1_quant.tflite"
CATS = "inputs/tflite-support/cats_and_dogs.jpg"
FACE = "inputs/coral/grace_hopper.bmp"
# In TensorFlow's order, and then in the pixels of a 400x200 picture.
BOXES = F32([[[0.25, 0.125, 0.5, 0.375], [0.5, 0.5, 1.25, 0.75]]])
PLACED = [[50, 50, 150, 100], [200, 100, 300, 200]]
SCORES = F32([[0.875, 0.625]])

# ---- Real models ----


def test_the_cats_are_where_litert_finds_them(space, corpus):
    pixels = pixels_of(corpus / CATS, (300, 300))
    boxes, classes, scores, _ = (output[0] for output in run_litert(corpus / SSD, pixels))
    report = space.json("run", corpus / SSD, "-i", corpus / CATS, "--draw", "cats.png")
    assert (report["width"], report["height"]) == (1200, 600)
    assert values_of(report, "label")[:3] == ["cat"] * 3
    assert values_of(report, "index")[:3] == list(classes[:3])
    np.testing.assert_allclose(values_of(report, "score")[:3], scores[:3], atol=0.03)
    expected = boxes.clip(0, 1)[:, [1, 0, 3, 2]] * [1200, 600, 1200, 600]
    drawn = changed(space.folder / "cats.png", corpus / CATS)
    for found, wanted in zip(boxes_of(report)[:3], expected, strict=False):
        assert box_overlap(found, wanted) > 0.9
        left, top, right, bottom = np.round(found).astype(int)
        assert drawn[[top, bottom - 1], left:right].all()
        assert drawn[top:bottom, [left, right - 1]].all()
    assert drawn.mean() < 0.1


def suppress(boxes, scores, threshold):
    kept = []
    for row in np.argsort(-scores, kind="stable")[: np.sum(scores >= threshold)]:
        if all(box_overlap(boxes[row], boxes[better]) <= 0.45 for better in kept):
            kept.append(row)
    return kept


def test_ultraface_agrees_with_onnx_runtime(space, corpus):
    path = corpus / "models/ultraface/version-RFB-320.onnx"
    array = (F32(pixels_of(corpus / FACE, (320, 240))).transpose(2, 0, 1)[None] - 127) / 128
    scores, boxes = (output[0] for output in run_oracle(onnx.load(path), {"input": array}))
    kept = suppress(boxes, scores[:, 1], 0.1)
    assert 1 <= len(kept) < np.sum(scores[:, 1] >= 0.1)
    report = space.json("run", path, "-i", space.write("x.npy", array), "--threshold", "0.1")
    np.testing.assert_allclose(values_of(report, "score"), scores[kept, 1], atol=1e-4)
    np.testing.assert_allclose(boxes_of(report), boxes[kept].clip(0, 1) * ([320, 240] * 2), atol=1)


@pytest.mark.parametrize(
    ("name", "size", "grids"),
    [("short_range", 128, [(16, 2), (8, 6)]), ("full_range_sparse", 192, [(48, 1)])],
)
def test_mediapipe_faces_agree_with_litert_and_the_published_anchors(
    space, corpus, name, size, grids
):
    path = corpus / f"models/mediapipe/face_detection_{name}.tflite"
    rows, logits = run_litert(path, F32(pixels_of(corpus / FACE, (size, size))) / 127.5 - 1)
    cells = [(x / n, y / n, 0.5 / n) for n, k in grids for y, x, _ in np.ndindex(n, n, k)]
    best = logits.argmax()
    centre = rows[0, best, :2] / size + cells[best][:2] + cells[best][2]
    half = rows[0, best, 2:4] / size / 2
    report = space.json("run", path, "-i", corpus / FACE, "--mean", "127.5", "--std", "127.5")
    expected = np.concatenate([centre - half, centre + half]) * ([512, 600] * 2)
    np.testing.assert_allclose(boxes_of(report), [expected], atol=2)
    assert values_of(report, "score") == [pytest.approx(1 / (1 + np.exp(-logits.max())), abs=0.01)]


@pytest.mark.parametrize("option", ["--draw=out.png", "--threshold=0.5", "--boxes=xyxy"])
@pytest.mark.parametrize(
    ("model", "phrase"),
    [
        ("arm-ml-zoo/ssd_mobilenet_v3_int8.tflite", "offsets from anchors"),
        ("yunet/yunet_n_dynamic.onnx", "offsets from anchors"),
        ("coral/mobilenet_v1_0.25_128_quant.tflite", "cannot be read so: uint8 1x1001"),
    ],
)
def test_outputs_that_are_no_boxes(space, corpus, model, phrase, option):
    words = ["run", corpus / "models" / model, "-i", write_picture(space, "x.png", 64, 64)]
    space.refuses([*words, option], option.split("=")[0], phrase)
    assert not (space.folder / "out.png").exists()


# ---- Recognition ----


def ssd(space, order=range(4), wraps=False, classes_per_box=1):
    """Its encodings are zeros, so its boxes are its anchors. Their classes are 2 and 0 of three."""
    sizes = BOXES[0, :, 2:] - BOXES[0, :, :2]
    anchors = np.hstack([BOXES[0, :, :2] + sizes / 2, sizes])
    scores = F32([[[0, 0, 0.125, 0.875], [0, 0.625, 0.25, 0]]])
    options = {"max_detections": 3, "num_classes": 3, "max_classes_per_detection": classes_per_box}
    options |= {"nms_score_threshold": 0.0, "nms_iou_threshold": 0.5}
    options |= {f"{name}_scale": 1.0 for name in "yxhw"}
    detect = Node(
        "TFLite_Detection_PostProcess",
        [constant(np.zeros_like(BOXES)), constant(scores), constant(anchors)],
        Tensor(F32),
        further_outputs=[Tensor(F32) for _ in range(3)],
        custom_options=bytes(flexbuffers.Dumps(options)),
    )
    nodes = [Node("RELU", [variable(np.zeros((1, 40, 40, 3), F32))], Tensor(F32)), detect]
    outputs = detect.outputs
    for place, output in enumerate(outputs if wraps else []):
        flat, stored = Tensor(F32), Tensor(np.uint8, Encoding(1 / 64))
        outputs[place] = Tensor(F32)
        nodes += [Node("RESHAPE", [output, indices([-1])], flat), Node("QUANTIZE", [flat], stored)]
        nodes += [Node("DEQUANTIZE", [stored], outputs[place])]
    model = build_model(nodes, [outputs[place] for place in order])
    return ["run", space.model(model), "-i", write_picture(space, "x.png", 400, 200)]


@pytest.mark.parametrize("wraps", [False, True])
def test_the_operators_outputs_in_any_order(space, wraps):
    for order in itertools.permutations(range(4)):
        report = space.json(*ssd(space, order, wraps))
        assert boxes_of(report).tolist() == PLACED
        assert values_of(report, "index") == [2, 0]
        assert values_of(report, "score") == SCORES[0].tolist()


def test_a_box_may_have_several_classes(space):
    report = space.json(*ssd(space, classes_per_box=2), "--threshold", "0")
    assert values_of(report, "score") == [0.875, 0.625, 0.25, 0.125]


def test_names_in_the_metadata_tell_float_classes_from_scores(space):
    outputs = [SCORES, BOXES, F32([1]), F32([[1, 0]])]
    space.refuses([*pull_strings(space, *outputs), "--threshold=0.5"], "cannot be read so")
    builder = flatbuffers.Builder()
    tensors = [{0: name} for name in ("score", "location", "number of detections", "category")]
    builder.Finish(build_table(builder, {3: [{3: tensors}]}), file_identifier=b"M001")
    model = with_metadata(puppet((1, 40, 40, 3), *outputs), bytes(builder.Output()))
    report = space.json(*pull_strings(space, *outputs, model=model))
    assert (boxes_of(report).tolist(), values_of(report, "index")) == (PLACED[:1], [1])


@pytest.mark.parametrize("rows", [0, 1, 2, 4])
def test_boxes_in_pixels_with_integer_classes(space, rows):
    boxes, scores = np.tile(BOXES[0] * 40, (2, 1))[:rows], np.tile(SCORES[0], 2)[:rows]
    report = space.json(*pull_strings(space, boxes, np.arange(rows), scores))
    order = np.argsort(-scores, kind="stable").tolist()
    assert values_of(report, "index") == order
    assert boxes_of(report).tolist() == [PLACED[row % 2] for row in order]


@pytest.mark.parametrize("symbolic", [False, True])
def test_scores_stacked_below_their_boxes(space, symbolic):
    boxes = F32([[[10, 15, 10, 10], [11, 15, 10, 10], [11, 15, 10, 10]]]).transpose(0, 2, 1)
    inputs = {"x": np.zeros((1, 3, 40, 40), F32), "b": boxes, "s": F32([[[3, 2, -9], [-9, -9, 1]]])}
    nodes = [node("Relu", "b", "r"), node("Sigmoid", "s", "p"), node("Concat", "r p", axis=1)]
    model = model_of(nodes, inputs, symbolic=symbolic)
    words = pull_strings(space, boxes, inputs["s"], model=model.SerializeToString())
    report = space.json(*words, "--shape", "x=1x3x40x40")
    assert values_of(report, "index") == [0, 1]
    assert boxes_of(report).tolist() == [PLACED[0], [60, 50, 160, 100]]


def test_logits_are_not_taken_for_scores(space):
    words = pull_strings(space, BOXES, F32([[7, -2]]))
    assert "detections" not in space.json(*words)
    space.refuses([*words, "--draw", "out.png"], "holds 7, which is no score")


# ---- Coordinates ----


@pytest.mark.parametrize(
    ("order", "values"),
    [
        ("xyxy", [1, 2, 3, 4]),
        ("yxyx", [2, 1, 4, 3]),
        ("xywh", [1, 2, 2, 2]),
        ("cxcywh", [2, 3, 2, 2]),
    ],
)
def test_orders(space, order, values):
    words = pull_strings(space, F32([[values]]) / 8, F32([[1]]))
    assert boxes_of(space.json(*words, "--boxes", order)).tolist() == PLACED[:1]


@pytest.mark.parametrize(
    ("mode", "size", "expected"),
    [
        ("stretch", (400, 200), PLACED),
        ("crop", (400, 200), [[125, 50, 175, 100], [200, 100, 250, 200]]),
        ("crop", (200, 400), [[25, 150, 75, 200], [100, 200, 150, 350]]),
        ("letterbox", (400, 200), [[50, 0, 150, 100], [200, 100, 300, 200]]),
        ("letterbox", (200, 400), [[0, 100, 50, 200], [100, 200, 200, 400]]),
        ("letterbox", (80, 400), [[40, 200, 80, 400]]),
    ],
)
def test_boxes_are_in_the_originals_pixels(space, mode, size, expected):
    report = space.json(*pull_strings(space, BOXES, SCORES, size=size), "--resize", mode)
    np.testing.assert_allclose(boxes_of(report), expected, atol=1e-6)


def test_absurd_rows_are_left_out(space):
    boxes = F32([[np.nan, 0, 1, 1], [1, 1, 0, 0], *[[0, 0, 1, 1]] * 3, [-1e30, 0, 1, np.inf]])
    words = pull_strings(
        space, boxes, np.int64([0, 1, 2, -3, 2**60, 5]), F32([1, 1, np.nan] + [1] * 3)
    )
    report = space.json(*words, "--draw", "out.png")
    assert (values_of(report, "index"), boxes_of(report).tolist()) == ([5], [[0, 0, 400, 200]])


# ---- Labels and text ----


@pytest.mark.parametrize(
    ("labels", "names"),
    [("a\nb\nc", ["c", "a"]), ("???\na\nb\nc", ["c", "a"]), ("a\nb", [None, None])],
)
def test_labels_of_the_operators_classes(space, labels, names):
    report = space.json(*ssd(space), "--labels", space.write("labels.txt", labels))
    assert values_of(report, "label") == names
    assert any("shown by number" in note for note in report["notes"]) == (None in names)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ("background\na\nb", ["b"]),
        ("a\nb", ["b"]),
        ("a\nb\nc", ["a", "c"]),
        ("background\na\nb\nc", ["a", "c"]),
    ],
)
def test_labels_tell_whether_scores_start_with_the_background(space, labels, names):
    words = pull_strings(space, BOXES, F32([[[0.9, 0, 0], [0, 0, 0.8]]]))
    report = space.json(*words, "--labels", space.write("labels.txt", labels))
    assert values_of(report, "label") == names


def test_text(space):
    words = [*ssd(space), "--labels", space.write("labels.txt", "a\n\nc")]
    assert space.call(*words).stdout.splitlines()[:4] == [
        "   score   left    top  right bottom  label",
        "  0.8750     50     50    150    100  c (2)",
        "  0.6250    200    100    300    200  a (0)",
        "",
    ]
    assert "0.9 or more; the best is 0.8750\n" in space.call(*words, "--threshold=0.9").stdout
    for option, count in [("--threshold=0.625", 2), ("--threshold=0.63", 1), ("--top=1", 1)]:
        assert len(space.json(*words, option)["detections"]) == count


@pytest.mark.parametrize("option", ["--threshold=50", "--threshold=nan", "--boxes=ltrb"])
def test_wrong_values(space, option):
    space.refuses([*ssd(space), option], *option.split("="), status=2)


@pytest.mark.parametrize("option", ["--threshold=0.5", "--boxes=xyxy", "--draw=out.png"])
def test_a_stream_has_no_boxes(space, option):
    space.refuses([*ssd(space), "--stream", option], option.split("=")[0], "one run", status=2)


# ---- Drawing ----


def drawn_tag(space, label):
    labels = space.write("labels.txt", f"a\nb\n{label}")
    space.call(*ssd(space), "--top=1", "--labels", labels, "--draw", "out.png")
    return pixels_of(space.folder / "out.png")[:50].tobytes()


def test_every_character_has_a_glyph_of_its_own(space):
    # A plain I and l are the same stroke.
    characters = [chr(code) for code in range(32, 127) if chr(code) != "I"]
    assert len({drawn_tag(space, f"o{character}o") for character in characters}) == len(characters)
    assert drawn_tag(space, "crème") == drawn_tag(space, "creme")
    assert drawn_tag(space, "猫") == drawn_tag(space, "class 2:")


def test_only_boxes_and_tags_are_drawn(space):
    space.call(*ssd(space), "--top=1", "--draw", "out.png")
    pixels = pixels_of(space.folder / "out.png")
    assert pixels.shape == (200, 400, 3)
    for untouched in (pixels[:30], pixels[100:], pixels[:, :50], pixels[55:95, 55:145]):
        assert (untouched == GREY).all()
    assert len(np.unique(pixels[35:50, 50:100].reshape(-1, 3), axis=0)) > 10


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 3)])
def test_pictures_too_small_for_text(space, size):
    for outputs in [(BOXES, SCORES), (np.eye(40, dtype=np.int32)[None],)]:
        space.call(*pull_strings(space, *outputs, size=size), "--draw", "out.png")
        assert pixels_of(space.folder / "out.png").shape[1::-1] == size


@pytest.mark.parametrize(
    ("path", "phrase"),
    [
        ("x.png", "being read"),
        ("model.tflite", "being read"),
        ("out.jpg", "PNG"),
        ("out.gif", "PNG"),
        ("gone/out.png", "No such file"),
    ],
)
def test_places_that_take_no_drawing(space, path, phrase):
    space.refuses([*ssd(space), "--draw", path], path, phrase)


def test_an_array_cannot_be_drawn_on(space):
    words = [*ssd(space)[:-1], space.write("x.npy", np.zeros((1, 40, 40, 3), F32))]
    assert boxes_of(space.json(*words)).tolist() == [[5, 10, 15, 20], [20, 20, 30, 40]]
    space.refuses([*words, "--draw", "out.png"], "image among the inputs")
