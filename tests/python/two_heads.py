"""A model of two heads on one trunk, and its training in NumPy."""

import numpy as np
from model_builder import build_model
from training_cases import F32, Network

from bench.trainer import MSE, SPARSE_CROSS_ENTROPY

FEATURES, WIDTH = 6, 16


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


class TwoHeads:
    """`outputs` are among "trunk", "scores" (3 of them), "logits" (5) and their "softmax"."""

    def __init__(self, outputs=("scores", "softmax"), depth=1):
        net = Network()
        trunk = net.input(1, FEATURES)
        for layer in range(depth):
            trunk = net.apply("TANH", net.dense(trunk, WIDTH if layer else FEATURES, WIDTH))
        tensors = {"trunk": trunk, "scores": net.dense(trunk, WIDTH, 3)}
        tensors["logits"] = net.dense(trunk, WIDTH, 5)
        tensors["softmax"] = net.apply("SOFTMAX", tensors["logits"], beta=1.0)
        self.outputs = outputs
        self.model = build_model(net.nodes, [tensors[name] for name in outputs])
        # A weight and a bias for each layer of the trunk, and then for each head.
        self.parameters = [np.float64(x.values) for node in net.nodes for x in node.inputs[1:]]

    def forward(self, x):
        """The input of each layer of the trunk, and the tensors that may be outputs."""
        layers = list(zip(self.parameters[::2], self.parameters[1::2], strict=True))
        inputs = []
        for weights, bias in layers[:-2]:
            inputs.append(x)
            x = np.tanh(x @ weights.T + bias)
        scores, logits = (x @ weights.T + bias for weights, bias in layers[-2:])
        return inputs, {"trunk": x, "scores": scores, "logits": logits, "softmax": softmax(logits)}

    def predict(self, x):
        return [self.forward(x)[1][name] for name in self.outputs]

    def batch(self, count, loss=MSE, seed=1):
        random = np.random.default_rng(seed)
        x = F32(random.normal(size=(count, FEATURES)))
        targets = [F32(softmax(random.normal(size=y.shape))) for y in self.predict(x)]
        return x, [np.int32(y.argmax(-1)) if loss == SPARSE_CROSS_ENTROPY else y for y in targets]

    def derive(self, x, targets, loss=MSE):
        """Each output's mean loss, and the gradients of their sum."""
        inputs, tensors = self.forward(x)
        slopes = {name: np.zeros_like(values) for name, values in tensors.items()}
        losses = []
        for name, target in zip(self.outputs, targets, strict=True):
            y = tensors[name]
            if loss == MSE:
                losses.append(np.mean((y - target) ** 2))
                slopes[name] += 2 * (y - target) / y.size
                continue
            wanted = np.eye(y.shape[1])[target] if loss == SPARSE_CROSS_ENTROPY else target
            source = "logits" if name == "softmax" else name
            shares = softmax(tensors[source])
            losses.append(-np.sum(wanted * np.log(shares)) / len(x))
            slopes[source] += (shares - wanted) / len(x)
        return losses, self._backward(inputs, tensors, slopes)

    def _backward(self, inputs, tensors, slopes):
        weighted = slopes["softmax"] * tensors["softmax"]
        slopes["logits"] += weighted - tensors["softmax"] * weighted.sum(-1, keepdims=True)
        y, slope, gradients = tensors["trunk"], slopes["trunk"], []
        for name, weights in zip(("scores", "logits"), self.parameters[-4::2], strict=True):
            gradients += [slopes[name].T @ y, slopes[name].sum(0)]
            slope = slope + slopes[name] @ weights
        for x, weights in reversed(list(zip(inputs, self.parameters[:-4:2], strict=True))):
            slope = slope * (1 - y * y)
            gradients[:0] = [slope.T @ x, slope.sum(0)]
            y, slope = x, slope @ weights
        return gradients

    def descend(self, gradients, rate):
        pairs = zip(self.parameters, gradients, strict=True)
        self.parameters = [values - rate * gradient for values, gradient in pairs]
