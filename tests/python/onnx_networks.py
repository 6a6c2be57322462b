"""Small networks as exporters write them, for the tests of training ONNX models."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx_support import IR_VERSION, node


class Network:
    """Collects nodes with seeded weights. Each method gives the name of what it makes."""

    def __init__(self, shape, batch=1, dtype=np.float32, opset=17, input_type=None):
        self.random = np.random.default_rng(0)
        self.shape, self.batch, self.dtype, self.opset = shape, batch, dtype, opset
        self.input_type = np.dtype(input_type or dtype)
        self.nodes, self.constants, self.functions = [], {}, []

    def constant(self, name, values):
        self.constants[name] = np.asarray(values)
        return name

    def weights(self, name, *shape, fan_in=None):
        spread = (fan_in or np.prod(shape[1:]) if len(shape) > 1 else 10) ** -0.5
        return self.constant(name, self.random.normal(0, spread, shape).astype(self.dtype))

    def integers(self, *values):
        return self.constant(f"integers_{len(self.constants)}", np.int64(values))

    def apply(self, kind, *inputs, **attributes):
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(node(kind, " ".join(inputs), name, name=f"/{name}", **attributes))
        return name

    def convolve(self, name, source, *shape, bias=True, **attributes):
        operands = [source, self.weights(f"{name}.weight", *shape)]
        operands += [self.weights(f"{name}.bias", shape[0])] if bias else []
        pads = [size // 2 for size in shape[2:]] * 2
        return self.apply("Conv", *operands, pads=pads, **attributes)

    def batch_norm(self, name, source, channels):
        operands = [self.weights(f"{name}.{part}", channels) for part in ("weight", "bias", "mean")]
        self.constants[f"{name}.weight"] += 1
        variance = self.random.uniform(0.5, 2, channels).astype(self.dtype)
        operands.append(self.constant(f"{name}.var", variance))
        return self.apply("BatchNormalization", source, *operands, epsilon=1e-3)

    def gemm(self, name, source, inputs, outputs):
        weights = self.weights(f"{name}.weight", outputs, inputs)
        return self.apply("Gemm", source, weights, self.weights(f"{name}.bias", outputs), transB=1)

    def linear(self, name, source, inputs, outputs):
        weights = self.weights(f"{name}.weight", inputs, outputs, fan_in=inputs)
        product = self.apply("MatMul", source, weights)
        return self.apply("Add", self.weights(f"{name}.bias", outputs), product)

    def view(self, source, *sizes):
        """Keeps the batch: baked in, or from the source's shape."""
        if not isinstance(self.batch, str):
            return self.apply("Reshape", source, self.integers(self.batch, *sizes))
        first = self.constant(f"first_{len(self.nodes)}", np.int64(0))
        batch = self.apply("Gather", self.apply("Shape", source), first)
        batch = self.apply("Unsqueeze", batch, self.integers(0))
        return self.apply(
            "Reshape", source, self.apply("Concat", batch, self.integers(*sizes), axis=0)
        )

    def model(self, *output_shape, ir_version=IR_VERSION):
        """The last node gives the output."""
        self.nodes[-1].output[0] = "y"
        kinds = [
            helper.np_dtype_to_tensor_dtype(np.dtype(t)) for t in (self.input_type, self.dtype)
        ]
        graph = helper.make_graph(
            self.nodes,
            "network",
            [helper.make_tensor_value_info("x", kinds[0], [self.batch, *self.shape])],
            [helper.make_tensor_value_info("y", kinds[1], [self.batch, *output_shape])],
            [numpy_helper.from_array(values, name) for name, values in self.constants.items()],
        )
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid("local", 1)] * bool(self.functions)
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=ir_version, functions=self.functions
        )
        return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def residual(batch=1, dtype=np.float32):
    net = Network((3, 8, 8), batch, dtype)
    stem = net.convolve("stem", "x", 6, 3, 3, 3, bias=False)
    stem = net.apply("Relu", net.batch_norm("stem_norm", stem, 6))
    stem = net.apply("MaxPool", stem, kernel_shape=[2, 2], strides=[2, 2])
    inner = net.apply("Tanh", net.batch_norm("early_norm", stem, 6))
    inner = net.convolve("depthwise", inner, 6, 1, 3, 3, bias=False, group=6)
    inner = net.batch_norm("late_norm", net.convolve("grouped", inner, 6, 3, 1, 1, group=2), 6)
    pooled = net.apply("GlobalAveragePool", net.apply("Tanh", net.apply("Add", inner, stem)))
    net.gemm("fc", net.view(pooled, -1), 6, 4)
    return net.model(4)


def transformer(batch=1):
    net = Network((5,), batch, input_type=np.int64)
    tokens = net.apply("Gather", net.weights("tokens", 11, 8), "x")
    tokens = net.apply("Add", tokens, net.weights("places", 1, 5, 8))
    scale, shift = net.weights("norm.weight", 8), net.weights("norm.bias", 8)
    net.constants[scale] += 1
    normal = net.apply("LayerNormalization", tokens, scale, shift)
    queries, keys, values = (
        net.apply("Transpose", net.view(net.linear(name, normal, 8, 8), 5, 2, 4), perm=order)
        for name, order in (("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3]))
    )
    scores = net.apply("MatMul", queries, keys)
    scores = net.apply("Div", scores, net.constant("root", np.float32(2)))
    mixed = net.apply("MatMul", net.apply("Softmax", scores), values)
    mixed = net.view(net.apply("Transpose", mixed, perm=[0, 2, 1, 3]), 5, 8)
    tokens = net.apply("Add", tokens, net.linear("out", mixed, 8, 8))
    net.linear("fc", net.apply("ReduceMean", tokens, axes=[1], keepdims=0), 8, 4)
    return net.model(4)


def waves(batch=1):
    """Convolutions over one axis, of which the last scores the classes."""
    net = Network((2, 9), batch)
    inner = net.convolve("first", "x", 5, 2, 3, strides=[2])
    inner = net.apply("PRelu", inner, net.weights("slopes", 5, 1))
    scale, shift = net.weights("norm.weight", 5), net.weights("norm.bias", 5)
    inner = net.apply("Tanh", net.apply("InstanceNormalization", inner, scale, shift))
    scores = net.apply("Conv", inner, net.weights("fc.weight", 4, 5, 5), net.weights("fc.bias", 4))
    net.apply("Flatten", scores)
    return net.model(4)


def upsampling(batch=1):
    net = Network((2, 3, 3), batch)
    wide = net.apply("ConvTranspose", "x", net.weights("up.weight", 2, 3, 3, 2), strides=[2, 2])
    wide = net.apply("Tanh", net.batch_norm("norm", wide, 3))
    wide = net.apply("ConvTranspose", wide, net.weights("last.weight", 3, 2, 2, 1))
    net.gemm("fc", net.apply("Flatten", wide), 2 * 8 * 6, 4)
    return net.model(4)


def indirect(batch=1):
    """Weights that are shared, or come from nodes, or are stored in another form."""
    net = Network((6,), batch)
    shared = net.weights("shared", 6, 6)
    inner = net.apply("Tanh", net.apply("Gemm", "x", shared, transB=1))
    inner = net.apply("Tanh", net.apply("MatMul", inner, shared))
    inner = net.apply("Tanh", net.apply("MatMul", inner, net.apply("Identity", shared)))
    turned = net.apply("Transpose", net.weights("turned", 5, 6))
    inner = net.apply("Tanh", net.apply("MatMul", inner, turned))
    values = numpy_helper.from_array(np.float32(net.random.normal(size=(5, 7))))
    inner = net.apply("MatMul", inner, net.apply("Constant", value=values))
    half = net.constant("half", np.float16(net.random.normal(size=(4, 7)) / 3))
    net.apply("Gemm", inner, net.apply("Cast", half, to=TensorProto.FLOAT), transB=1)
    return net.model(4)


def called(batch=1):
    """Each layer is a call of a function, which has a constant of its own too."""
    net = Network((6,), batch)
    own = numpy_helper.from_array(np.float32([1, 2, 3, 4]) / 4)
    body = [
        node("Transpose", "weights", "turned"),
        node("MatMul", "features turned", "product"),
        node("Add", "product bias", "sum"),
        node("Constant", "", "own", value=own),
        node("Add", "sum own", "result"),
    ]
    opsets = [helper.make_opsetid("", net.opset)]
    ports = ["features", "weights", "bias"], ["result"]
    net.functions.append(helper.make_function("local", "Linear", *ports, body, opsets))
    bias = net.weights("bias", 4)
    inner = net.apply("Linear", "x", net.weights("first", 4, 6), bias, domain="local")
    net.apply("Linear", net.apply("Tanh", inner), net.weights("last", 4, 4), bias, domain="local")
    return net.model(4)


def embedder(batch=1, dtype=np.float32):
    net = Network((3, 6, 5), batch, dtype)
    net.apply("Tanh", net.convolve("only", "x", 7, 3, 3, 3))
    return net.model(7, 6, 5)


def samples(model, count, seed=1):
    kind = model.graph.input[0].type.tensor_type
    shape = (count, *(dimension.dim_value for dimension in kind.shape.dim[1:]))
    random = np.random.default_rng(seed)
    if kind.elem_type == TensorProto.INT64:
        return random.integers(0, 11, shape)
    return random.normal(size=shape).astype(helper.tensor_dtype_to_np_dtype(kind.elem_type))
