"""ONNX's pools, resizes, transposed convolutions, samplers and boxes."""

import itertools
import json
import subprocess

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_close, check, model_of, node, operators_of, reals, run_tarsia
from session import BINARY

from bench.libtarsia import TarsiaError, UnsupportedError

pytest_plugins = ["cli_workspace"]


def floats(*values):
    return np.array(values, np.float32)


def check_by_reference(nodes, inputs, constants=None):
    """For what ONNX Runtime lacks."""
    expected = ReferenceEvaluator(model_of(nodes, inputs, "y", constants)).run(None, inputs)
    for symbolic in (False, True):
        model = model_of(nodes, inputs, "y", constants, symbolic=symbolic)
        assert_close(run_tarsia(model, inputs.values()), expected)


def random_window(random, axes, dilates=True):
    """Attributes, and the shape of an input that they fit."""
    kernel = random.integers(1, 4, axes)
    dilations = random.integers(1, 3, axes) if dilates else np.ones(axes, int)
    attributes = {
        "kernel_shape": kernel.tolist(),
        "strides": random.integers(1, 4, axes).tolist(),
        "dilations": dilations.tolist(),
        "pads": random.integers(0, np.tile(kernel, 2)).tolist(),
    }
    return attributes, ((kernel - 1) * dilations + random.integers(2, 7, axes)).tolist()


# ---- Pools ----


@pytest.mark.parametrize("seed", range(36))
def test_pools(seed):
    random = np.random.default_rng(seed)
    dilates = seed % 4 == 3
    window, sizes = random_window(random, 1 + seed % 3, dilates)
    window["ceil_mode"] = int(random.integers(2))
    x = {"x": reals(seed, 2, 3, *sizes)}
    counts = int(random.integers(2)) if not (dilates and window["ceil_mode"]) else 0
    check([node("AveragePool", "x", count_include_pad=counts, **window)], x)
    check([node("LpPool", "x", p=1 + seed // 3 % 3, **window)], x)
    check([node("MaxPool", "x", "y i", storage_order=seed // 3 % 2, **window)], x, "y i")


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize("sizes", [(7,), (7, 8), (4, 5, 6)])
def test_pools_with_automatic_padding(mode, sizes):
    window = {
        "auto_pad": mode,
        "kernel_shape": [4, 3, 2][: len(sizes)],
        "strides": [2] * len(sizes),
    }
    x = {"x": reals(0, 1, 2, *sizes)}
    check([node("MaxPool", "x", **window)], x, opset=8)
    for counts in (0, 1):
        check([node("AveragePool", "x", count_include_pad=counts, **window)], x, opset=11)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.float64])
def test_first_of_equal_maxima_and_never_the_padding(dtype):
    x = np.random.default_rng(0).integers(0, 2, (1, 2, 5, 6)).astype(dtype)
    check([node("MaxPool", "x", "y i", kernel_shape=[2, 2], pads=[1] * 4)], {"x": x}, "y i")


@pytest.mark.parametrize("kind", ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
@pytest.mark.parametrize("sizes", [(5,), (4, 5), (2, 3, 4)])
def test_global_pools(kind, sizes):
    check([node(kind, "x")], {"x": reals(0, 2, 3, *sizes)})


def test_unpooling_undoes_a_pool():
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]}
    nodes = [node("MaxPool", "x", "m i", **window), node("MaxUnpool", "m i", **window)]
    check(nodes, {"x": reals(0, 2, 3, 7, 6)})


# ---- Resizes ----

MAPPINGS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
MAPPINGS += ["asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
MODES = [{"mode": "linear"}, {"mode": "cubic"}, *({"nearest_mode": word} for word in ROUNDINGS)]


def resize(operands, mapping, **attributes):
    return node("Resize", operands, coordinate_transformation_mode=mapping, **attributes)


@pytest.mark.parametrize(("mapping", "mode"), list(itertools.product(MAPPINGS, MODES)))
def test_resize(mapping, mode):
    x = {"x": reals(0, 2, 3, 5, 9)}
    for scales in ((2, 3), (0.5, 0.25), (1.75, 0.625), (0.25, 2)):
        check([resize("x - s", mapping, **mode)], x, constants={"s": floats(1, 1, *scales)})
    for sizes in ((10, 18), (1, 4), (8, 16)):
        check([resize("x - - s", mapping, **mode)], x, constants={"s": [2, 3, *sizes]})


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ((2, 3, 5), (2, 3, 8)),
        ((2, 5, 3), (2, 8, 3)),
        ((1, 4, 5, 3), (1, 8, 2, 3)),
        ((1, 2, 3, 4, 5), (1, 2, 6, 8, 4)),
        ((3, 4), (6, 2)),
    ],
)
def test_resize_of_other_ranks_and_layouts(mode, shape, sizes):
    x = {"x": reals(0, *shape)}
    attributes = {"mode": mode, "nearest_mode": "floor"}
    check_by_reference([resize("x - - s", "asymmetric", **attributes)], x, {"s": sizes})
    scales = floats(*sizes) / floats(*shape)
    check_by_reference([resize("x - s", "asymmetric", **attributes)], x, {"s": scales})


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_in_older_opsets(mode):
    x = {"x": reals(0, 1, 2, 5, 7)}
    check([node("Upsample", "x", mode=mode, scales=[1.0, 1.0, 2.0, 1.5])], x, opset=7)
    check([node("Upsample", "x s", mode=mode)], x, constants={"s": floats(1, 1, 2, 3)}, opset=9)
    check([node("Resize", "x s", mode=mode)], x, constants={"s": floats(1, 1, 0.75, 2)}, opset=10)
    constants = {"e": floats(), "s": [1, 2, 8, 4]}
    nodes = [resize("x e e s", "tf_half_pixel_for_nn", nearest_mode="floor")]
    check(nodes, x, constants=constants, opset=11)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resize_with_filters_and_crops(mode):
    x = {"x": reals(0, 1, 2, 11, 9)}
    sizes = {"s": [4, 13]}
    for options in (
        {"antialias": 1},
        {"antialias": 1, "exclude_outside": 1},
        {"keep_aspect_ratio_policy": "not_larger"},
        {"keep_aspect_ratio_policy": "not_smaller"},
    ):
        nodes = [resize("x - - s", "half_pixel", mode=mode, axes=[-1, 2], **options)]
        check_by_reference(nodes, x, sizes)
    crop = resize("x r - s", "tf_crop_and_resize", mode=mode, axes=[2, 3], extrapolation_value=7.0)
    check_by_reference([crop], x, {**sizes, "r": floats(-0.2, 0.3, 0.9, 1.3)})


def test_a_kept_aspect_ratio_may_round_a_size_up():
    attributes = {"mode": "linear", "axes": [2, 3], "keep_aspect_ratio_policy": "not_larger"}
    nodes = [resize("x - - s", "half_pixel", **attributes)]
    check(nodes, {"x": reals(0, 1, 2, 5, 8)}, constants={"s": [4, 4]})


def test_a_whole_scale_repeats_each_pixel_exactly():
    """In float32, 41 times the inverse of 41 is less than 1."""
    x = reals(0, 1, 1, 2, 3)
    nodes = [resize("x - s", "asymmetric", nearest_mode="floor")]
    model = model_of(nodes, {"x": x}, constants={"s": floats(1, 1, 1, 41)})
    assert_close(run_tarsia(model, [x]), [x.repeat(41, 3)], 0)


def test_resize_of_bytes_rounds():
    x = np.random.default_rng(0).integers(0, 256, (1, 2, 4, 5), np.uint8)
    nodes = [resize("x - s", "half_pixel", mode="linear")]
    check_by_reference(nodes, {"x": x}, {"s": floats(1, 1, 2, 2)})


def test_a_resize_that_turns_out_not_to_be_of_an_image_fails():
    x = reals(0, 1, 2, 3, 4)
    nodes = [resize("x - - s", "half_pixel", mode="linear")]
    model = model_of(nodes, {"x": x}, constants={"s": [2, 1, 3, 4]}, symbolic=True)
    with pytest.raises(TarsiaError, match="expected a size"):
        run_tarsia(model, [x])


# ---- What the common forms become ----

SIZES_FROM_SHAPE = [
    node("Shape", "x", "leading", end=2),
    node("Shape", "x", "sizes", start=2),
    node("Add", "sizes sizes", "doubled"),
    node("Concat", "leading doubled", "s", axis=0),
]
POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(
    ("operator", "nodes"),
    [
        ("max_pool_2d", [node("MaxPool", "x", pads=[1] * 4, **POOL)]),
        ("average_pool_2d", [node("AveragePool", "x", count_include_pad=1, **POOL)]),
        ("mean", [node("GlobalAveragePool", "x")]),
        ("resize_nearest_neighbor", [resize("x - twice", "half_pixel")]),
        ("resize_bilinear", [resize("x - half", "half_pixel", mode="linear")]),
        ("resize_bilinear", [resize("x - twice", "align_corners", mode="linear")]),
        ("resize_bilinear", [*SIZES_FROM_SHAPE, resize("x - - s", MAPPINGS[2], mode="linear")]),
        (
            "resize_nearest_neighbor",
            [*SIZES_FROM_SHAPE, resize("x - - s", "asymmetric", nearest_mode="floor")],
        ),
        ("transpose_conv", [node("ConvTranspose", "x w", strides=[2, 2], output_padding=[1, 1])]),
    ],
)
def test_common_forms_are_one_operator(tmp_path, operator, nodes, symbolic):
    x = {"x": reals(0, 2, 3, 8, 10)}
    constants = {"twice": floats(1, 1, 2, 2), "half": floats(1, 1, 0.5, 0.5)}
    constants["w"] = reals(1, 3, 4, 3, 3)
    path = tmp_path / "model.onnx"
    path.write_bytes(model_of(nodes, x, "y", constants, symbolic=symbolic).SerializeToString())
    command = [BINARY, "plan", path, "--json", "--shape", "x=2x3x8x10"]
    plan = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    found = [name for step in plan["steps"] for name in step["operators"]]
    assert [name for name in found if name not in ("transpose", "reshape")] == [operator]


# ---- Transposed and deformed convolutions ----


@pytest.mark.parametrize("seed", range(36))
def test_transposed_convolution(seed):
    random = np.random.default_rng(seed)
    window, sizes = random_window(random, 1 + seed % 3, dilates=seed % 4 == 3)
    sizes = [size + 2 for size in sizes]
    groups = 1 + seed // 3 % 3 // 2
    window["output_padding"] = random.integers(0, window["strides"]).tolist()
    constants = {"w": reals(1, 4, 3, *window["kernel_shape"]), "b": reals(2, 3 * groups)}
    nodes = [node("ConvTranspose", "x w b" if seed % 5 else "x w", group=groups, **window)]
    check(nodes, {"x": reals(seed, 2, 4, *sizes)}, constants=constants)


@pytest.mark.parametrize("seed", range(16))
def test_depthwise_transposed_convolution(space, seed):
    random = np.random.default_rng(seed)
    window, sizes = random_window(random, 1 + seed % 2)
    window["output_padding"] = random.integers(0, window["strides"]).tolist()
    multiplier = 1 + seed % 3
    constants = {"w": reals(1, 4, multiplier, *window["kernel_shape"])}
    constants["b"] = reals(2, 4 * multiplier)
    nodes = [node("ConvTranspose", "x w b", group=4, **window)]
    inputs = {"x": reals(seed, 2, 4, *(size + 2 for size in sizes))}
    check(nodes, inputs, constants=constants)
    assert "depthwise_conv_2d" in operators_of(space, model_of(nodes, inputs, constants=constants))


@pytest.mark.parametrize("channels", [1, 4])
def test_depthwise_transposed_convolution_of_the_wrong_channels(channels):
    inputs, constants = {"x": reals(0, 1, channels, 3, 3)}, {"w": reals(1, 2, 2, 2, 2)}
    model = model_of([node("ConvTranspose", "x w", group=2)], inputs, constants=constants)
    with pytest.raises(TarsiaError, match="ConvTranspose"):
        run_tarsia(model, inputs.values())


@pytest.mark.parametrize("seed", range(18))
def test_volumes_are_convolved_as_images(space, seed):
    window, sizes = random_window(np.random.default_rng(seed), 3, dilates=seed % 5 != 0)
    if seed % 5 == 0:
        del window["pads"]
        window["auto_pad"] = "SAME_UPPER" if seed % 2 else "SAME_LOWER"
    groups = [1, 2, 4][seed % 3]
    inputs = {"x": reals(seed, 2, 4, *sizes)}
    constants = {"w": reals(1, 8, 4 // groups, *window["kernel_shape"]), "b": reals(2, 8)}
    if seed % 4 == 3:
        inputs["w"] = constants.pop("w")
    nodes = [node("Conv", "x w b", group=groups, **window)]
    check(nodes, inputs, constants=constants)
    operators = operators_of(space, model_of(nodes, inputs, constants=constants))
    assert sum(name.endswith("conv_2d") for name in operators) == 1


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(
    "attributes",
    [
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"auto_pad": "VALID"},
        {"output_shape": [8, 11]},
        {"output_shape": [10, 12]},
        {"output_shape": [8, 9], "auto_pad": "SAME_UPPER"},
    ],
)
def test_transposed_convolution_that_finds_its_padding(attributes, groups):
    constants = {"w": reals(1, 2, 3, 3, 4), "b": reals(2, 3 * groups)}
    nodes = [node("ConvTranspose", "x w b", strides=[2, 2], group=groups, **attributes)]
    check(nodes, {"x": reals(0, 1, 2, 4, 5)}, constants=constants)


@pytest.mark.parametrize("dilation", [1, 2])
def test_transposed_convolution_with_a_batch_norm(dilation):
    constants = {"w": reals(1, 2, 3, 2, 2), "v": floats(0.5, 1, 2)}
    constants |= {name: reals(seed, 3) for seed, name in enumerate("sbm")}
    nodes = [
        node("ConvTranspose", "x w", "t", strides=[2, 2], dilations=[dilation] * 2),
        node("BatchNormalization", "t s b m v"),
    ]
    check(nodes, {"x": reals(0, 1, 2, 4, 5)}, constants=constants)


def count_windows(window, sizes):
    spans = (np.array(window["kernel_shape"]) - 1) * window["dilations"] + 1
    return (sizes + np.reshape(window["pads"], (2, -1)).sum(0) - spans) // window["strides"] + 1


@pytest.mark.parametrize("seed", range(9))
def test_columns_to_image(seed):
    window, sizes = random_window(np.random.default_rng(seed), 1 + seed % 3)
    x = reals(seed, 2, 3 * np.prod(window["kernel_shape"]), count_windows(window, sizes).prod())
    constants = {"s": sizes, "k": window.pop("kernel_shape")}
    # ONNX Runtime agrees with the reference only on two axes.
    checker = check if len(sizes) == 2 else check_by_reference
    checker([node("Col2Im", "x s k", **window)], {"x": x}, constants=constants)


@pytest.mark.parametrize("seed", range(8))
def test_deformed_convolution(seed):
    window, sizes = random_window(np.random.default_rng(seed), 2)
    groups, offset_groups = 1 + seed % 2, 1 + seed // 2 % 2
    taps = offset_groups * np.prod(window["kernel_shape"])
    places = count_windows(window, sizes)
    inputs = {"x": reals(0, 2, 4, *sizes), "o": 2 * reals(1, 2, 2 * taps, *places)}
    inputs["m"] = reals(2, 2, taps, *places)
    constants = {"w": reals(3, 6, 4 // groups, *window["kernel_shape"]), "b": reals(4, 6)}
    operands = "x w o b m" if seed < 4 else "x w o"
    nodes = [node("DeformConv", operands, group=groups, offset_group=offset_groups, **window)]
    check(nodes, inputs, constants=constants, opset=22)


# ---- Grids ----


@pytest.mark.parametrize("aligns", [0, 1])
@pytest.mark.parametrize("outside", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_grid_sample(mode, outside, aligns):
    nodes = [node("GridSample", "x g", mode=mode, padding_mode=outside, align_corners=aligns)]
    check(nodes, {"x": reals(0, 2, 3, 4, 5), "g": 2 * reals(1, 2, 6, 7, 2)})
    if mode != "cubic":
        check(nodes, {"x": reals(0, 2, 3, 4, 2, 5), "g": reals(1, 2, 3, 2, 4, 3)})


@pytest.mark.parametrize("outside", ["zeros", "border", "reflection"])
def test_wild_coordinates_spoil_only_their_own_points(outside):
    x = floats(1, 2, 3, 4).reshape(1, 1, 2, 2)
    grid = floats(0, 0, np.nan, 0, np.inf, -np.inf, 3e38, -1e20).reshape(1, 1, 4, 2)
    nodes = [node("GridSample", "x g", mode="bilinear", padding_mode=outside)]
    (found,) = run_tarsia(model_of(nodes, {"x": x, "g": grid}, opset=16), [x, grid])
    assert found.flat[0] == 2.5


@pytest.mark.parametrize("aligns", [0, 1])
@pytest.mark.parametrize("sizes", [(4, 5), (2, 3, 4)])
def test_affine_grid(sizes, aligns):
    matrices = {"t": reals(0, 2, len(sizes), len(sizes) + 1)}
    nodes = [node("AffineGrid", "t s", align_corners=aligns)]
    check(nodes, matrices, constants={"s": [2, 3, *sizes]})


# ---- Boxes ----


@pytest.mark.parametrize("centers", [0, 1])
@pytest.mark.parametrize(
    ("most", "overlap", "score"),
    [(5, 0.3, 0.2), (2**63 - 1, 0.5, None), (40, 0, None), (0, 0.5, 0), (9, 0.5, 99)],
)
def test_suppression(centers, most, overlap, score):
    inputs = {"b": np.abs(reals(0, 2, 60, 4)), "s": reals(1, 2, 3, 60)}
    constants = {"m": [most], "o": floats(overlap), "t": floats(score or 0)}
    operands = "b s m o" if score is None else "b s m o t"
    nodes = [node("NonMaxSuppression", operands, center_point_box=centers)]
    check(nodes, inputs, constants=constants)


@pytest.mark.parametrize("count", [0, 2])
def test_an_overlap_of_just_the_threshold_stays(count):
    boxes = floats(0, 0, 2, 2, 0, 0, 2, 1).reshape(1, 2, 4)[:, :count]
    inputs = {"b": boxes, "s": floats(1, 2).reshape(1, 1, 2)[..., :count]}
    check([node("NonMaxSuppression", "b s m o")], inputs, constants={"m": [5], "o": floats(0.5)})


def random_regions(count, scale):
    corners = np.sort(np.random.default_rng(count).uniform(-0.3, 1.3, (count, 2, 2)), 1)
    return (corners.reshape(count, 4) * scale).astype(np.float32)


@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("mapping", [None, "half_pixel", "output_half_pixel"])
def test_region_align(mapping, mode, samples):
    # The last is far larger than the image.
    boxes = np.vstack([random_regions(12, 20), floats(-700, -900, 800, 600)])
    inputs = {"x": reals(0, 2, 3, 9, 11), "r": boxes, "i": np.arange(13) % 2}
    attributes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "mode": mode}
    attributes |= {"sampling_ratio": samples, "coordinate_transformation_mode": mapping}
    check([node("RoiAlign", "x r i", **attributes)], inputs, opset=16 if mapping else 10)


def test_region_maximum():
    rows = np.hstack([np.arange(20, dtype=np.float32)[:, None] % 2, random_regions(20, 20)])
    nodes = [node("MaxRoiPool", "x r", pooled_shape=[2, 3], spatial_scale=0.5)]
    check(nodes, {"x": reals(0, 2, 3, 9, 11), "r": rows})


def test_wild_regions_are_empty_and_a_wild_image_fails():
    boxes = floats(*[np.nan] * 4, -1e30, -1e30, 1e30, 1e30, 0, 0, np.inf, np.inf).reshape(3, 4)
    inputs = {"x": reals(0, 1, 2, 4, 4), "r": boxes, "i": np.zeros(3, np.int64)}
    model = model_of([node("RoiAlign", "x r i")], inputs)
    np.testing.assert_allclose(run_tarsia(model, inputs.values())[0], 0, atol=1e-9)
    with pytest.raises(TarsiaError, match="found 1"):
        run_tarsia(model, {**inputs, "i": np.ones(3, np.int64)}.values())


# ---- Bad nodes ----


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (node("MaxPool", "x"), "kernel_shape"),
        (node("MaxPool", "x", kernel_shape=[0, 2]), "kernel_shape from 1"),
        (node("MaxPool", "x", kernel_shape=[2**40, 2]), "kernel_shape from 1"),
        (node("MaxPool", "x", kernel_shape=[2] * 4), "spatial axes"),
        (node("MaxPool", "x", kernel_shape=[2] * 3), "expected"),
        (node("LpPool", "x", kernel_shape=[2, 2], p=0), "positive p"),
        (node("Resize", "x"), "scales or sizes"),
        (node("Resize", "x - negative"), "positive scales"),
        (node("Resize", "x - huge"), "expected"),
        (node("Resize", "x - huge", mode="cubic"), "expected"),
        (node("Resize", "x - - two"), "expected"),
        (node("Resize", "x - - two", axes=[2, 9]), "expected"),
        (node("Resize", "x - - two", axes=[2, 3], mode="area"), "known mode"),
        (resize("x - - two", "tf_crop_and_resize", axes=[2, 3]), "region to crop"),
        (node("ConvTranspose", "x x", group=0), "groups"),
        (node("ConvTranspose", "x x", group=3), "expected"),
        (node("ConvTranspose", "x x", pads=[9] * 4), "expected"),
        (node("ConvTranspose", "x x", pads=[9] * 4, group=2), "expected"),
        (node("ConvTranspose", "x x", output_shape=[-(2**63), 4]), "output_shape from 0"),
        (node("GridSample", "x x"), "expected"),
        (node("DeformConv", "x x x", offset_group=0), "groups"),
    ],
)
def test_bad_nodes_fail(bad, message):
    x = reals(0, 2, 2, 4, 4)
    constants = {"negative": floats(1, 1, -1, 2), "huge": floats(1, 1, 1e30, np.inf), "two": [2, 2]}
    with pytest.raises(TarsiaError, match=message):
        run_tarsia(model_of([bad], {"x": x}, constants=constants), [x])


def test_an_average_that_implementations_differ_on_is_refused():
    x = reals(0, 1, 1, 8, 8)
    nodes = [node("AveragePool", "x", count_include_pad=1, dilations=[2, 2], **POOL)]
    with pytest.raises(UnsupportedError, match="at most two of"):
        run_tarsia(model_of(nodes, {"x": x}), [x])
