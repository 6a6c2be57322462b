"""Runs one model on any backend through the command, and compares the results."""

import json
import os
from pprint import pformat

import numpy as np
from model_builder import build_model, model_inputs

TRANSFERS = ("upload", "download")

REFERENCE = ("--backend", "reference")
OPENCL = ("--backend", "opencl", "--backend-option", "opencl.cache=off")
FLOAT16 = ("--backend-option", "opencl.precision=float16")


class Workload:
    """A model file with inputs. Keywords of its methods are environment variables."""

    def __init__(self, tarsia, folder, model, inputs):
        self.tarsia, self.folder, self.model = tarsia, folder, model
        self.arguments = ["run", model, "-o", folder / "outputs"]
        (folder / "outputs").mkdir()
        for number, values in enumerate(inputs):
            path = folder / f"input_{number}.npy"
            np.save(path, np.asarray(values, order="C"))
            self.arguments += ["-i", path]

    @classmethod
    def of_cases(cls, tarsia, folder, cases):
        """One model with an output for each list of nodes."""
        nodes = [node for case in cases for node in case]
        model = folder / "model.tflite"
        model.write_bytes(build_model(nodes, [case[-1].output for case in cases]))
        return cls(tarsia, folder, model, [tensor.values for tensor in model_inputs(nodes)])

    def attempt(self, *options, check=False, **variables):
        for path in (self.folder / "outputs").iterdir():
            path.unlink()
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        return self.tarsia(*self.arguments, *options, check=check, env=environment)

    def outputs(self):
        """Those of the last run."""
        paths = sorted((self.folder / "outputs").iterdir(), key=lambda path: int(path.stem))
        assert paths
        return [np.load(path) for path in paths]

    def run(self, *options, **variables):
        self.attempt(*options, check=True, **variables)
        return self.outputs()

    def plan(self, *options):
        return json.loads(self.tarsia("plan", self.model, "--json", *options).stdout)

    def operators_by_backend(self, *options):
        placed = {}
        for step in self.plan(*options)["steps"]:
            if step["operator"] not in TRANSFERS:
                placed.setdefault(step["backend"], set()).update(step["operators"])
        return placed


def largest_finite(values):
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def assert_agree(found, expected, tolerance, cases=None):
    """Each output is within `tolerance` of its largest value, with the same infinities and NaNs."""
    for number, (output, wanted) in enumerate(zip(found, expected, strict=True)):
        context = f"output {number}\n{pformat(cases[number], width=100) if cases else ''}"
        assert (output.dtype, output.shape) == (wanted.dtype, wanted.shape), context
        limit = tolerance * largest_finite(wanted)
        np.testing.assert_allclose(output, wanted, rtol=0, atol=limit, err_msg=context)
