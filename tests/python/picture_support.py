"""Pictures, and models that say what a test wants of them."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from cli_support import echo_model, tensor
from PIL import Image

GREY = 128


def write_picture(space, name, width, height, colour=(GREY, GREY, GREY)):
    path = space.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (width, height), colour).save(path)
    return name


def puppet(shape, *outputs):
    """A model that takes a picture, and gives its other inputs as its outputs."""
    others = [tensor(array.dtype, array.shape, f"y{n}") for n, array in enumerate(outputs)]
    model = echo_model(tensor(np.float32, shape), *others)
    model.subgraphs[0].outputs = list(range(1, len(outputs) + 1))
    return model


def pull_strings(space, *outputs, shape=(1, 40, 40, 3), size=(400, 200), model=None):
    """The arguments that run a puppet on a grey picture."""
    words = ["run", space.model(model or puppet(shape, *outputs))]
    words += ["-i", write_picture(space, "x.png", *size)]
    for number, array in enumerate(outputs):
        words += ["-i", space.write(f"y{number}.npy", array)]
    return words


def pixels_of(path, size=None):
    picture = Image.open(path).convert("RGB")
    return np.asarray(picture.resize(size, Image.Resampling.BILINEAR) if size else picture)


def changed(drawing, original):
    return (pixels_of(drawing) != pixels_of(original)).any(axis=-1)


def run_litert(path, array):
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], array[None])
    interpreter.invoke()
    return [interpreter.get_tensor(item["index"]) for item in interpreter.get_output_details()]


def boxes_of(report):
    sides = ("left", "top", "right", "bottom")
    rows = [[found["box"][side] for side in sides] for found in report["detections"]]
    return np.reshape(rows, (-1, 4))


def values_of(report, key, member="detections"):
    return [found[key] for found in report[member]]


def box_overlap(first, second):
    corners = [*np.maximum(first[:2], second[:2]), *np.minimum(first[2:], second[2:])]
    shared, *areas = (max(c - a, 0) * max(d - b, 0) for a, b, c, d in (corners, first, second))
    return shared / (sum(areas) - shared)
