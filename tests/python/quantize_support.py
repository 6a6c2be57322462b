"""Quantises small models with the command, and runs them in LiteRT."""

from dataclasses import dataclass

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from model_builder import Node, Tensor, build_model, constant, model_inputs, variable

# With XNNPACK, without it, and the reference kernels.
RESOLVERS = [
    OpResolverType.AUTO,
    OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    OpResolverType.BUILTIN_REF,
]
SAMPLES = 12
OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items()}
CONVERSIONS = {"QUANTIZE", "DEQUANTIZE"}


class Network:
    """Nodes on floats, and seeded samples for their inputs."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        self.nodes = []
        self.samples = {}

    def input(self, *shape, low=-1.0, high=1.0):
        return self.input_of(self.random.uniform(low, high, (SAMPLES, *shape)).astype("float32"))

    def input_of(self, samples):
        tensor = variable(samples[0])
        self.samples[tensor] = samples
        return tensor

    def weights(self, *shape):
        return constant(self.random.uniform(-1, 1, shape).astype("float32"))

    def add(self, operator, *inputs, dtype="float32", outputs=1, **options):
        results = [Tensor(dtype) for _ in range(outputs)]
        self.nodes.append(Node(operator, list(inputs), results[0], options, results[1:]))
        return results[0]

    def dense(self, source, inputs, outputs):
        return self.add(
            "FULLY_CONNECTED", source, self.weights(outputs, inputs), self.weights(outputs)
        )

    @property
    def data(self):
        return [self.samples[tensor] for tensor in model_inputs(self.nodes)]


def litert_runs(content, data, resolver=OpResolverType.AUTO):
    """Each output over all samples. Quantised inputs and outputs are converted."""
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    for detail, samples in zip(interpreter.get_input_details(), data, strict=True):
        if tuple(detail["shape"]) != samples.shape[1:]:
            interpreter.resize_tensor_input(detail["index"], samples.shape[1:], strict=True)
    interpreter.allocate_tensors()
    runs = []
    for sample in zip(*data, strict=True):
        for detail, values in zip(interpreter.get_input_details(), sample, strict=True):
            interpreter.set_tensor(detail["index"], stored(values, detail))
        interpreter.invoke()
        details = interpreter.get_output_details()
        runs.append([real(interpreter.get_tensor(detail["index"]), detail) for detail in details])
    return [np.array(output) for output in zip(*runs, strict=True)]


def stored(values, detail):
    scale, zero_point = detail["quantization"]
    if scale == 0:
        return values
    limits = np.iinfo(detail["dtype"])
    rounded = np.round(values / scale) + zero_point
    return rounded.clip(limits.min, limits.max).astype(detail["dtype"])


def real(values, detail):
    scale, zero_point = detail["quantization"]
    return (values.astype(float) - zero_point) * (scale or 1)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@dataclass
class Outcome:
    original: bytes
    content: bytes
    data: list[np.ndarray]
    report: dict[str, object]

    @property
    def model(self):
        return schema.ModelT.InitFromPackedBuf(self.content)

    @property
    def operators(self):
        model = self.model
        codes = [model.operatorCodes[node.opcodeIndex] for node in model.subgraphs[0].operators]
        return [OPERATOR_NAMES[code.builtinCode] for code in codes]

    @property
    def float_nodes(self):
        return {node["operator"]: node["reason"] for node in self.report["float_nodes"]}

    def assert_within(self, tolerance, resolvers=RESOLVERS):
        """In LiteRT and in Tarsia, as a share of the rms of each float output."""
        expected = litert_runs(self.original, self.data)
        for resolver in resolvers:
            outputs = litert_runs(self.content, self.data, resolver)
            for found, wanted in zip(outputs, expected, strict=True):
                assert relative_error(found, wanted) < tolerance, resolver
        for output in self.report["outputs"]:
            assert output["relative_error"] < tolerance


def data_options(space, data):
    names = [space.write(f"input_{index}.npy", samples) for index, samples in enumerate(data)]
    return [word for name in names for word in ("--data", name)]


def quantize(space, network, *options, model=None):
    """`model` stands in for the network's own: bytes, or an edited one."""
    name = space.model(build_model(network.nodes) if model is None else model)
    samples = data_options(space, network.data)
    report = space.json("quantize", name, *samples, "-o", "small.tflite", *options)
    contents = [(space.folder / file).read_bytes() for file in (name, "small.tflite")]
    return Outcome(*contents, network.data, report)
