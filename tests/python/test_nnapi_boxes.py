"""NNAPI's operations on boxes, and its random samples, against their definitions in NumPy."""

import itertools
import math

import numpy as np
import pytest
from nnapi_cases import (
    check,
    check_declarations,
    compile_operation,
    draw,
    in_layout,
    library,
    operand_of,
    quantized,
    reals_of,
)
from nnapi_driver import Compiled, Operand, ResultError

__all__ = ["library"]

layouts = pytest.mark.parametrize("nchw", [False, True])


def draw_boxes(random, *shape, extent=8):
    """Corners in eighths, which float16 and the 16-bit encoding both hold."""
    lowest = random.integers(0, 4 * extent, (*shape, 2))
    return np.concatenate([lowest, lowest + random.integers(8, 4 * extent, (*shape, 2))], -1) / 8


def distinct_scores(random, *shape):
    return random.permutation(256)[: math.prod(shape)].reshape(shape) / 256


def corners(boxes):
    return quantized(boxes, 0.125, 0, np.uint16)


def overlap(first, second):
    shared = np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0)
    areas = [np.prod(box[2:] - box[:2]) for box in (first, second)]
    return shared.prod() / (sum(areas) - shared.prod())


def suppress(candidates, factor, lowest=1e-9):
    """Takes and gives tuples of a score, a box and anything else."""
    chosen = []
    while candidates:
        best, *rest = sorted(candidates, key=lambda item: -item[0])
        chosen.append(best)
        scaled = [(score * factor(overlap(box, best[1])), box, *more) for score, box, *more in rest]
        candidates = [item for item in scaled if item[0] >= lowest]
    return chosen


def best_of(items, count):
    return sorted(items, key=lambda item: -item[0])[:count]


def columns_of(rows):
    return [np.array(column) for column in zip(*rows, strict=True)]


def move(boxes, deltas, image_size):
    sizes = boxes[..., 2:] - boxes[..., :2]
    centers = boxes[..., :2] + sizes / 2 + deltas[..., :2] * sizes
    halves = np.exp(deltas[..., 2:]) * sizes / 2
    moved = np.concatenate([centers - halves, centers + halves], -1)
    return np.clip(moved, 0, np.tile(image_size[..., ::-1], 2))


def aligned(image, box, samples):
    """Interpolation is separable, so each axis is a matrix from pixels to bins."""
    matrices = []
    for axis, bins, count in zip((1, 0), (3, 2), samples, strict=True):
        length, pixels = max(box[axis + 2] - box[axis], 1), np.arange(image.shape[1 - axis])
        count = count or math.ceil(length / bins)
        places = box[axis] + (np.arange(bins * count) + 0.5) * length / (bins * count)
        shares = np.array([np.interp(places, pixels, unit) for unit in np.eye(len(pixels))])
        matrices.append(shares.reshape(-1, bins, count).mean(2))
    return np.einsum("hwc,hy,wx->yxc", image, *matrices)


def pooled(image, box):
    left, top, right, bottom = np.floor(box + 0.5)
    rows, columns = np.linspace(top, bottom + 1, 5), np.linspace(left, right + 1, 3)
    return [
        [
            image[int(y0) : math.ceil(y1), int(x0) : math.ceil(x1)].max((0, 1))
            for x0, x1 in itertools.pairwise(columns)
        ]
        for y0, y1 in itertools.pairwise(rows)
    ]


@layouts
@pytest.mark.parametrize("samples", [(0, 0), (2, 3)])
def test_regions(library, samples, nchw):
    random = np.random.default_rng(1)
    stored = quantized(draw(random, 2, 5, 17, 3), 1 / 128, 128)
    images, boxes, batches = reals_of(stored), draw_boxes(random, 4), [1, 0, 0, 1]
    regions = list(zip(images[batches], boxes / [0.5, 2, 0.5, 2], strict=True))
    for name, parameters, results in (
        ("ROI_ALIGN", [3, 2, 2.0, 0.5, *samples], [aligned(*item, samples) for item in regions]),
        ("ROI_POOLING", [4, 2, 2.0, 0.5], [pooled(*item) for item in regions]),
    ):
        rest, expected = [batches, *parameters, nchw], in_layout(np.array(results), nchw)
        check(library, name, [in_layout(images, nchw), boxes, *rest], expected)
        inputs = [in_layout(stored, nchw), corners(boxes), *rest]
        check(library, name, inputs, quantized(expected, 1 / 128, 128))


@pytest.mark.parametrize(
    ("box", "batch"),
    [
        ([0, 0, 9, 1], 0),
        ([-1, 0, 1, 1], 0),
        ([2, 0, 1, 1], 0),
        ([0, 0, np.nan, 1], 0),
        ([0] * 4, 1),
    ],
)
def test_a_region_outside_the_images_fails(library, box, batch):
    inputs = [np.ones((1, 4, 4, 1)), np.array([box], float), [batch], 1, 1, 1.0, 1.0, False]
    with pytest.raises(ResultError, match="Execution_compute returned 5"):
        check(library, "ROI_POOLING", inputs, np.ones((1, 1, 1, 1)))


@layouts
def test_keypoints_are_the_tops_of_quadratic_hills(library, nchw):
    random = np.random.default_rng(2)
    tops, heights = random.integers(6, 14, (2, 3, 2)) / 4, random.integers(0, 9, (2, 3)) / 4
    rows, columns = np.mgrid[:6, :6][:, None, :, :, None]
    x, y = columns - tops[:, None, None, :, 0], rows - tops[:, None, None, :, 1]
    maps = heights[:, None, None] - (2 * x * x + x * y + y * y) / 2
    boxes = draw_boxes(random, 2)
    places = boxes[:, None, :2] + (tops + 0.5) / 6 * (boxes[:, None, 2:] - boxes[:, None, :2])
    check(library, "HEATMAP_MAX_KEYPOINT", [in_layout(maps, nchw), boxes, nchw], heights, places)


@pytest.mark.parametrize("half", [False, True])
def test_a_nearly_flat_ridge_moves_its_keypoint_only_in_float32(library, half):
    """Across the ridge the bend is -2, and along it -2^-12: the determinant is 2^-11."""
    heatmap = np.array([-3, 0, -1])[:, None] * 2.0**-14 + np.array([-1, 0, -1])
    inputs = [heatmap.reshape(1, 3, 3, 1), [[0.0, 0, 3, 3]], False]
    expected = np.zeros((1, 1)), [[[1.5, 1.5 if half else 1.75]]]
    check_declarations(library, "HEATMAP_MAX_KEYPOINT", inputs, expected, half)


def test_box_transform(library):
    random = np.random.default_rng(3)
    boxes, deltas = draw_boxes(random, 5), quantized(draw(random, 5, 8), 1 / 128, 128)
    batches, sizes = [0, 0, 2, 2, 1], np.array([[6.0, 9.0], [8.0, 5.0], [7.0, 7.0]])
    moved = move(boxes[:, None], reals_of(deltas).reshape(5, 2, 4), sizes[batches, None]).reshape(
        5, 8
    )
    name = "AXIS_ALIGNED_BBOX_TRANSFORM"
    check(library, name, [boxes, reals_of(deltas), batches, sizes], moved)
    check(library, name, [corners(boxes), deltas, batches, corners(sizes)], corners(moved))


@pytest.mark.parametrize("most", [-1, 7])
@pytest.mark.parametrize("kernel", range(3))
def test_box_limit(library, kernel, most):
    random = np.random.default_rng(4)
    scores, boxes = distinct_scores(random, 20, 3), draw_boxes(random, 20, 3)
    batches = np.repeat([1, 3], [12, 8])
    factor = [
        lambda shared: shared < 0.25,
        lambda shared: 1 if shared < 0.25 else 1 - shared,
        lambda shared: math.exp(-(shared**2) / 0.5),
    ][kernel]
    rows = []
    for batch in 1, 3:
        found = []
        for label in 1, 2:
            chosen = np.flatnonzero((batches == batch) & (scores[:, label] > 0.25))
            candidates = [(scores[row, label], boxes[row, label], label, batch) for row in chosen]
            found += suppress(candidates, factor, 0.125)
        rows += sorted(best_of(found, None if most < 0 else most), key=lambda item: item[2])
    kept, places, *numbers = columns_of(rows)
    rest = [batches, 0.25, most, kernel, 0.25, 0.5, 0.125]
    boxes = boxes.reshape(20, -1)
    check(library, "BOX_WITH_NMS_LIMIT", [scores, boxes, *rest], kept, places, *numbers)
    inputs = [quantized(scores, 1 / 256), corners(boxes), *rest]
    check(
        library, "BOX_WITH_NMS_LIMIT", inputs, quantized(kept, 1 / 256), corners(places), *numbers
    )


@layouts
@pytest.mark.parametrize(("considered", "most"), [(-1, -1), (15, 4)])
def test_proposals(library, considered, most, nchw):
    random = np.random.default_rng(5)
    scores, anchors = distinct_scores(random, 2, 3, 4, 2), draw_boxes(random, 2) - 2
    deltas, sizes = quantized(draw(random, 2, 3, 4, 8), 1 / 128, 128), np.array([[9.0, 12], [8, 8]])
    y, x = np.mgrid[:3, :4][..., None, None]
    grid = anchors + x * [2, 0, 2, 0] + y * [0, 3, 0, 3]
    rows = []
    for image in range(2):
        boxes = move(grid, reals_of(deltas)[image].reshape(grid.shape), sizes[image]).reshape(-1, 4)
        items = [(score, box, image) for score, box in zip(scores[image].flat, boxes, strict=True)]
        items = best_of(items, None if considered < 0 else considered)
        large = [item for item in items if (item[1][2:] - item[1][:2] > 0.75).all()]
        rows += suppress(large, lambda shared: shared < 0.25)[: None if most < 0 else most]
    kept, places, images = columns_of(rows)
    rest = [3.0, 2.0, considered, most, 0.25, 0.75, nchw]
    scores, deltas = in_layout(scores, nchw), in_layout(deltas, nchw)
    inputs = [scores, reals_of(deltas), anchors, sizes, *rest]
    check(library, "GENERATE_PROPOSALS", inputs, kept, places, images)
    inputs = [quantized(scores, 1 / 256), deltas, quantized(anchors, 0.125, 0, np.int16)]
    expected = quantized(kept, 1 / 256), corners(places), images
    check(library, "GENERATE_PROPOSALS", [*inputs, corners(sizes), *rest], *expected)


@pytest.mark.parametrize(("per_class", "labels_background"), [(False, False), (True, True)])
def test_detections(library, per_class, labels_background):
    random = np.random.default_rng(6)
    scores, deltas = distinct_scores(random, 2, 9, 4), draw(random, 2, 9, 5)
    anchors = np.hstack([draw(random, 9, 2), np.abs(draw(random, 9, 2)) // 0.125 / 8 + 1])
    centers = anchors[:, :2] + anchors[:, 2:] * deltas[..., :2] / [10, 8]
    halves = anchors[:, 2:] * np.exp(deltas[..., 2:4] / [5, 4]) / 2
    boxes = np.concatenate([centers - halves, centers + halves], -1)
    room = 8 if per_class else 16
    outputs = [np.zeros((2, room)), np.zeros((2, room, 4)), np.zeros((2, room), int)]
    counts = []

    def survivors(image, values):
        items = [(values[row], boxes[image, row], row) for row in np.flatnonzero(values > 0.5)]
        return suppress(items, lambda shared: shared < 0.25)

    for image in range(2):
        if per_class:
            found = [
                (score, box, label)
                for label in (1, 2, 3)
                for score, box, _ in survivors(image, scores[image, :, label])[:3]
            ]
            found = best_of(found, 8)
        else:
            found = [
                (scores[image, row, label], box, label - 1)
                for _, box, row in survivors(image, scores[image, :, 1:].max(1))[:8]
                for label in 1 + np.argsort(-scores[image, row, 1:])[:2]
            ]
        counts.append(len(found))
        for output, column in zip(outputs, columns_of(found), strict=True):
            output[image, : len(found)] = column
    rest = [10.0, 8.0, 5.0, 4.0, per_class, 8, 2, 3, 0.5, 0.25, labels_background]
    check(library, "DETECTION_POSTPROCESSING", [scores, deltas, anchors, *rest], *outputs, counts)


@pytest.mark.parametrize("half", [False, True])
def test_multinomial_samples_follow_the_softmax(library, half):
    logits, count = draw(np.random.default_rng(7), 2, 6, scale=2), 40000
    logits[1, 2] = -np.inf
    inputs = [operand_of(value, half) for value in (logits, count, [3, 4])]
    output = Operand("TENSOR_INT32", (2, count))
    compiled = compile_operation(library, "RANDOM_MULTINOMIAL", inputs, [output], [0, 2])
    first, again, other = (compiled.run([logits, [3, seed]], [2 * count])[0] for seed in (4, 4, 5))
    assert (first == again).all()
    assert (first != other).mean() > 0.5
    shares = np.array([np.bincount(row, minlength=6) for row in first]) / count
    softmax = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    assert (np.abs(shares - softmax) <= 4 * np.sqrt(softmax / count)).all()


WEIGHTS = np.ones((2, 1, 1, 1))
FOLLOWERS = {
    "ADD": ([np.ones((1, 2, 2, 1)), 0], (0, 2, 2, 1)),
    "AVERAGE_POOL_2D": ([1, 1, 1, 2, 2, 0], (0, 2, 2, 1)),
    "CONV_2D": ([WEIGHTS, np.ones(2), 2, 1, 1, 0], (0, 2, 2, 2)),
    "DEPTHWISE_CONV_2D": ([WEIGHTS[:1], np.ones(1), 2, 1, 1, 1, 0], (0, 2, 2, 1)),
    "FULLY_CONNECTED": ([np.ones((3, 2)), np.ones(3), 0], (0, 3)),
    "CONCATENATION": ([3], (0, 2, 2, 1)),
    "LOGISTIC": ([], (0, 2, 2, 1)),
    "MAX_POOL_2D": ([2, 1, 1, 1, 1, 0, True], (0, 2, 2, 1)),
    "RESIZE_BILINEAR": ([1.5, 2.0, False], (0, 4, 3, 1)),
    "SOFTMAX": ([1.0, 1], (0, 2, 2, 1)),
    "TRANSPOSE": ([np.zeros(0, int)], (1, 2, 2, 0)),
    "TRANSPOSE_CONV_2D": ([WEIGHTS, np.ones(2), [0, 4, 4, 2], 1, 2, 2, 0, False], (0, 4, 4, 2)),
}


@pytest.mark.parametrize("name", FOLLOWERS)
def test_no_box_and_then_one_pass_through_later_operations(library, name):
    parameters, shape = FOLLOWERS[name]
    limiting = [np.ones((1, 2)), [[0.0, 0, 1, 1] * 2], [0], 0.5, -1, 0, 0.5, 1.0, 0.25]
    aligning = [np.ones((1, 1, 1, 1)), 2, 2, 1.0, 1.0, 0, 0, False]
    kinds = ["FLOAT32", "FLOAT32", "INT32", "INT32", "FLOAT32", "FLOAT32"]
    operands = [operand_of(value, False) for value in limiting + aligning]
    operands[0].value = None
    operands += [Operand("TENSOR_" + kind) for kind in kinds]
    operands += [operand_of(value, False) for value in parameters]
    operations = [
        ("BOX_WITH_NMS_LIMIT", range(9), range(17, 21)),
        ("ROI_ALIGN", [9, 18, 20, *range(10, 17)], [21]),
        (name, [21, *range(23, len(operands))], [22]),
    ]
    compiled = Compiled(library, operands, operations, [0], [22])
    assert compiled.run([[0.9, 0.1]], [32])[0].shape == shape
    boxes = 2 if name == "FULLY_CONNECTED" else 1
    assert compiled.run([[0.1, 0.9]], [32])[0].shape == tuple(size or boxes for size in shape)
