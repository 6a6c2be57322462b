"""NCHW models run in NHWC: their results stay, and their transposes go."""

import numpy as np
import pytest
from onnx_support import check, model_of, node, operators_of, reals

pytest_plugins = ["cli_workspace"]
pytestmark = pytest.mark.usefixtures("binary")


def broadcasts(shape, target):
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(size in (1, other) for size, other in pairs)


class Network:
    """Keeps track of its tensors' shapes, so that random nodes fit together."""

    def __init__(self, seed, *shape):
        self.random = np.random.default_rng(seed)
        self.inputs = {"x": reals(seed, *shape)}
        self.shapes = {"x": shape}
        self.nodes = []
        self.constants = {}

    def constant(self, values):
        name = f"c{len(self.constants)}"
        self.constants[name] = values if isinstance(values, np.ndarray) else np.int64(values)
        return name

    def weights(self, *shape):
        return self.constant(self.random.uniform(-0.5, 0.5, shape).astype(np.float32))

    def add(self, kind, inputs, shape=None, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(node(kind, " ".join(inputs), name, **attributes))
        self.shapes[name] = tuple(map(int, self.shapes[inputs[0]] if shape is None else shape))
        return name

    def resized(self, x, axis, size):
        return [size if n == axis else old for n, old in enumerate(self.shapes[x])]

    def convolve(self, x, channels=6, groups=1):
        _, depth, *sizes = self.shapes[x]
        weights = self.weights(channels, depth // groups, *[3] * len(sizes))
        shape = self.resized(x, 1, channels)
        return self.add("Conv", [x, weights], shape, pads=[1, 1] * len(sizes), group=groups)

    def normalize(self, x):
        channels = self.shapes[x][1]
        variances = self.constant(self.random.uniform(0.5, 2, channels).astype(np.float32))
        return self.add(
            "BatchNormalization", [x, *(self.weights(channels) for _ in range(3)), variances]
        )

    def reshape(self, x, shape):
        return self.add("Reshape", [x, self.constant(shape)], shape)

    def transpose(self, x, axes):
        return self.add(
            "Transpose", [x], [self.shapes[x][n] for n in axes], perm=list(map(int, axes))
        )

    def shuffle(self, x):
        batch, channels, *sizes = self.shapes[x]
        groups = self.reshape(x, [batch, 2, channels // 2, *sizes])
        return self.reshape(
            self.transpose(groups, [0, 2, 1, *range(3, 3 + len(sizes))]), self.shapes[x]
        )

    def model(self, outputs, **options):
        return model_of(self.nodes, self.inputs, outputs, self.constants, **options)

    # ---- Random nodes: each takes a tensor and one of its axes ----

    def any_convolution(self, x, _):
        return self.convolve(x, self.random.integers(1, 5)) if len(self.shapes[x]) in (3, 4) else x

    def any_transpose(self, x, _):
        return self.transpose(x, self.random.permutation(len(self.shapes[x])))

    def any_view(self, x, axis):
        shape = list(self.shapes[x])
        factor = next((n for n in (2, 3) if shape[axis] % n == 0), 1)
        if len(shape) < 5 and (len(shape) < 3 or self.random.random() < 0.5):
            shape[axis : axis + 1] = self.random.permutation([factor, shape[axis] // factor])
        else:
            shape[max(axis, 1) - 1] *= shape.pop(max(axis, 1))
        return self.reshape(x, shape)

    def any_sum(self, x, _):
        shape = self.shapes[x]
        fitting = [name for name, other in self.shapes.items() if broadcasts(other, shape)]
        return self.add("Tanh", [self.add("Sub", [x, self.random.choice(fitting)])])

    def any_scale(self, x, axis):
        return self.add(
            "Mul", [x, self.weights(*(self.random.choice([1, n]) for n in self.shapes[x][axis:]))]
        )

    def any_join(self, x, axis):
        shape = self.resized(x, axis, 2 * self.shapes[x][axis])
        return self.add("Concat", [x, self.add("Relu", [x])], shape, axis=axis - len(shape))

    def any_slice(self, x, axis):
        step = self.random.choice([1, 2, -1])
        size = self.shapes[x][axis]
        lists = [[0 if step > 0 else -1], [1000 * step], [axis], [step]]
        shape = self.resized(x, axis, -(-size // abs(step)))
        return self.add("Slice", [x, *map(self.constant, lists)], shape)

    def any_split(self, x, axis):
        size = self.shapes[x][axis]
        if size < 2:
            return x
        first = self.add(
            "Split", [x, self.constant([1, size - 1])], self.resized(x, axis, 1), axis=axis
        )
        self.nodes[-1].output.append(first + "b")
        self.shapes[first + "b"] = tuple(self.resized(x, axis, size - 1))
        return self.add("Mul", [first + "b", first])

    def any_pad(self, x, axis):
        size = self.shapes[x][axis]
        mode = self.random.choice(["constant", "edge", "wrap", "reflect"][: 4 if size > 1 else 3])
        inputs = [x, self.constant([1, 0]), "-", self.constant([axis])]
        return self.add("Pad", inputs, self.resized(x, axis, size + 1), mode=mode)

    def any_reduction(self, x, axis):
        keeps = len(self.shapes[x]) < 3 or self.random.random() < 0.5
        shape = self.resized(x, axis, 1) if keeps else np.delete(self.shapes[x], axis)
        kind = self.random.choice(["ReduceMean", "ReduceMax", "ReduceSum"])
        return self.add(kind, [x, self.constant([axis])], shape, keepdims=int(keeps))

    def any_softmax(self, x, axis):
        return self.add("Softmax", [x], axis=axis)

    def any_growth(self, x, axis):
        shape = self.resized(x, axis, 2 * self.shapes[x][axis])
        if self.shapes[x][axis] == 1:
            return self.add("Expand", [x, self.constant(shape)], shape)
        return self.add("Tile", [x, self.constant(np.int64(shape) // self.shapes[x])], shape)


KINDS = [name for name in vars(Network) if name.startswith("any_")] + [
    "any_transpose",
    "any_convolution",
] * 2


@pytest.mark.parametrize("seed", range(150))
def test_random_graphs_keep_their_results(seed):
    network = Network(seed, *np.random.default_rng(seed).choice([1, 2, 3, 4, 6], 4))
    random = network.random
    names = [network.convolve("x")]
    for _ in range(14):
        x = names[-1] if random.random() < 0.8 else random.choice(names)
        names.append(
            getattr(network, random.choice(KINDS))(x, int(random.integers(len(network.shapes[x]))))
        )
    outputs = " ".join(dict.fromkeys([names[-1], *random.choice(names, 2)]))
    check(network.nodes, network.inputs, outputs, network.constants, tolerance=1e-3)


def residual(network, x):
    inner = network.add("Relu", [network.normalize(network.convolve(x))])
    return network.add(
        "Relu", [network.add("Add", [network.normalize(network.convolve(inner, groups=6)), x])]
    )


def excitation(network, x):
    spatial = list(range(2, len(network.shapes[x])))
    means = network.add(
        "ReduceMean", [x, network.constant(spatial)], [*network.shapes[x][:2], *[1] * len(spatial)]
    )
    return network.add("Mul", [x, network.add("HardSigmoid", [network.convolve(means)])])


def dense(network, x):
    joined = network.add("Concat", [x, network.convolve(x, 4)], network.resized(x, 1, 10), axis=1)
    return network.add(
        "PRelu",
        [network.normalize(joined), network.weights(10, *[1] * (len(network.shapes[x]) - 2))],
    )


def styled(network, x):
    for kind in network.any_split, network.any_pad, network.any_softmax:
        x = kind(x, 1)
    if len(network.shapes[x]) == 3:
        return x  # over one axis this is a layer norm, whose kernel wants that axis last
    return network.add("InstanceNormalization", [x, network.weights(6), network.weights(6)])


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("sizes", [(9,), (9, 7)])
@pytest.mark.parametrize("block", [residual, excitation, dense, styled])
def test_a_plain_network_keeps_only_the_transposes_at_its_ends(space, block, sizes, symbolic):
    network = Network(1, 2, 3, *sizes)
    centred = network.add("Sub", ["x", network.weights(3, *[1] * len(sizes))])
    output = network.add("Sigmoid", [network.convolve(block(network, network.convolve(centred)))])
    check(network.nodes, network.inputs, output, network.constants)
    operators = operators_of(space, network.model(output, symbolic=symbolic), network.inputs)
    assert operators.count("transpose") == 2


def test_a_shuffle_of_channels_is_one_transpose(space):
    network = Network(2, 1, 3, 5, 5)
    output = network.convolve(network.add("Relu", [network.shuffle(network.convolve("x"))]))
    check(network.nodes, network.inputs, output, network.constants)
    assert operators_of(space, network.model(output)).count("transpose") == 3


def test_a_model_that_was_nhwc_has_none(space):
    network = Network(3, 1, 5, 5, 3)
    output = network.transpose(
        residual(network, network.convolve(network.transpose("x", [0, 3, 1, 2]))), [0, 2, 3, 1]
    )
    assert operators_of(space, network.model(output)) == [
        "conv_2d",
        "conv_2d",
        "depthwise_conv_2d",
        "add",
    ]


@pytest.mark.parametrize("transposes", [0, 1])
def test_batch_norm_is_folded_into_a_product(space, transposes):
    network = Network(4, 3, 5)
    product = network.add(
        "Gemm", ["x", network.weights(5, 5), network.weights(5)], transB=transposes
    )
    output = network.normalize(product)
    check(network.nodes, network.inputs, output, network.constants)
    assert "mul" not in operators_of(space, network.model(output))


def test_a_layer_with_another_reader_is_not_folded(space):
    network = Network(5, 1, 3, 4, 4)
    layer = network.convolve("x")
    outputs = f"{network.normalize(network.add('Identity', [layer]))} {layer}"
    check(network.nodes, network.inputs, outputs, network.constants)
    assert operators_of(space, network.model(outputs)).count("conv_2d") == 1
