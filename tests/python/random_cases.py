"""Seeded shapes, values and encodings for the operator tests."""

import zlib

import numpy as np
import pytest
from model_builder import Encoding, Tensor, variable

REAL_TYPES = ["float32", "int8", "uint8"]
BYTE_TYPES = ["int8", "uint8"]

# On both sides of every vector width and tile size.
CHANNEL_COUNTS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 97, 129]

# The schema's numbers.
SAME, VALID = 0, 1
ACTIVATIONS = [0, 0, 1, 2, 3]


def seeds(count):
    """Runs a test that takes the `draw` fixture with this many seeds."""
    return pytest.mark.parametrize("draw", range(count), indirect=True)


def is_byte(dtype):
    return np.dtype(dtype).name in BYTE_TYPES


class Draw:
    """A source of random choices. In a third of the seeds, quantisation is extreme."""

    def __init__(self, name, seed):
        self.random = np.random.default_rng(zlib.crc32(name.encode()))
        self.seed = seed
        self.is_extreme = seed % 3 == 2

    def integer(self, lowest, highest):
        return int(self.random.integers(lowest, highest, endpoint=True))

    def choice(self, options):
        return options[self.integer(0, len(options) - 1)]

    def chance(self, probability):
        return bool(self.random.random() < probability)

    def magnitude(self, lowest, highest, size=None):
        return np.exp(self.random.uniform(np.log(lowest), np.log(highest), size))

    def channels(self):
        return self.choice(CHANNEL_COUNTS)

    def image_shape(self, channels, least_height=1, least_width=1):
        height = least_height + self.integer(0, self.choice([3, 12, 30]))
        width = least_width + self.integer(0, self.choice([4, 18, 40]))
        return (self.choice([1, 1, 1, 2, 3]), height, width, channels)

    def shape(self, least_rank=0, most_rank=5):
        rank = self.integer(least_rank, most_rank)
        if rank == 4 and self.chance(0.7):
            return self.image_shape(self.channels())
        leading = [self.integer(1, 6 if rank < 6 else 3) for _ in range(rank - 1)]
        return (*leading, self.channels()) if rank > 0 else ()

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def values(self, dtype, shape):
        if np.issubdtype(dtype, np.floating):
            return np.asarray(self.random.normal(0, 3, shape), dtype)
        if np.dtype(dtype) == bool:
            return np.asarray(self.random.random(shape) < 0.5)
        if not is_byte(dtype):
            return np.asarray(self.random.integers(-1000, 1000, shape)).astype(dtype)
        limits = np.iinfo(dtype)
        if self.is_extreme and self.chance(0.7):
            ends = self.choice([[limits.min], [limits.max], [limits.min, limits.max]])
            return np.asarray(self.random.choice(ends, shape), dtype)
        return np.asarray(self.random.integers(limits.min, limits.max + 1, shape), dtype)

    def encoding(self, dtype, scale=None):
        """None unless the type is 8-bit."""
        if not is_byte(dtype):
            return None
        limits = np.iinfo(dtype)
        if self.is_extreme:
            zero_point = self.choice([limits.min, limits.max, limits.min + 128])
            default_scale = self.magnitude(1e-6, 1e3)
        else:
            zero_point = self.integer(limits.min + 64, limits.max - 64)
            default_scale = self.magnitude(0.005, 0.1)
        return Encoding(float(np.float32(default_scale if scale is None else scale)), zero_point)

    def input(self, dtype, shape, scale=None):
        return variable(self.values(dtype, shape), self.encoding(dtype, scale))

    def scale_near(self, scale):
        spread = 300 if self.is_extreme else 2
        return scale * self.magnitude(1 / spread, spread)

    def output(self, dtype, scale):
        return Tensor(dtype, self.encoding(dtype, self.scale_near(scale)))


def supplied(values, dtype=np.int32):
    return variable(np.array(values, dtype))


def scale_of(tensor):
    return 1.0 if tensor.encoding is None else tensor.encoding.scale


def result_like(tensor):
    return Tensor(tensor.dtype, tensor.encoding)
