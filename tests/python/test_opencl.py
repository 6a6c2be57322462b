"""The OpenCL backend's settings, limits and failures, its cache, and what enters its kernels."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from backend_cases import FAMILIES, Case
from backend_support import FLOAT16, OPENCL, REFERENCE, Workload, assert_agree
from installation import call
from model_builder import all_tensors, build_model, constant, indices, variable
from session import Session
from test_operators_normalizing import circle_model

pytest_plugins = ["opencl_fixtures"]

TOLERANCE = 1e-4
KERNELS = 2  # of the `small` model

# OpenCL's codes.
ALLOCATION_FAILURE, OUT_OF_RESOURCES, OUT_OF_HOST_MEMORY, INVALID_BINARY = -4, -5, -6, -42


def small_nodes(seed=0, size=5, factor=0.5):
    c = Case("small", seed)
    x = c.input((1, size, size, 8))
    kernel, bias = constant(c.values((8, 1, 1, 8))), c.values([8])
    x = c("CONV_2D", x, kernel, bias, strideH=1, strideW=1, dilationHFactor=1, dilationWFactor=1)
    c("SOFTMAX", c("SUB", c("TANH", x), factor), beta=1)
    return c.nodes


class Small(Workload):
    def agrees(self, *options, **variables):
        """Returns the notes that the run printed."""
        expected = self.run(*REFERENCE)
        result = self.attempt(*options, check=True, **variables)
        assert_agree(self.outputs(), expected, TOLERANCE)
        return result.stderr

    def fails(self, *options, **variables):
        """Returns the message."""
        result = self.attempt(*options, **variables)
        assert result.returncode in (1, 2), result.stderr
        assert not any((self.folder / "outputs").iterdir())
        return result.stderr


@pytest.fixture
def workload_of(tarsia, tmp_path_factory):
    return lambda nodes: Small.of_cases(tarsia, tmp_path_factory.mktemp("model"), [nodes])


@pytest.fixture
def small(workload_of):
    return workload_of(small_nodes())


def setting(key, value):
    return ("--backend-option", f"opencl.{key}={value}")


def cached_in(folder):
    return ("--backend", "opencl", *setting("cache", folder))


# ---- The library ----


def test_exports_one_name_and_needs_only_opencl_and_libc(plugin):
    names = call("nm", "--dynamic", "--defined-only", "--format=just-symbols", plugin).stdout
    assert names.split() == ["tarsia_plugin"]
    needed = set(
        re.findall(r"\(NEEDED\).*\[(\w+)\.so", call("readelf", "--dynamic", plugin).stdout)
    )
    assert {"libOpenCL"} <= needed <= {"libOpenCL", "libc", "libm"}


def test_is_installed_beside_the_library(prefix, small):
    command = [prefix / "bin" / "tarsia", *small.arguments, *OPENCL]
    assert "opencl" in call(*command).stdout


# ---- Devices and settings ----


def test_says_what_to_install_if_there_is_no_device(small, tmp_path):
    message = small.fails(*OPENCL, OCL_ICD_VENDORS=tmp_path)
    assert "found no device" in message
    assert "pocl-opencl-icd" in message


def test_a_later_backend_stands_in_and_says_so(small, tmp_path):
    assert "found no device" in small.agrees("--backend", "opencl,cpu", OCL_ICD_VENDORS=tmp_path)


def test_chooses_a_device_by_number_or_name(small):
    message = small.fails(*OPENCL, *setting("device", "abacus"))
    (name,) = re.findall(r"matches 'abacus'; this machine has 0 \((.{8})", message)
    for wanted in (0, name.upper()):
        assert small.agrees(*OPENCL, *setting("device", wanted)) == ""
    assert "matches '64'" in small.fails(*OPENCL, *setting("device", 64))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("precision", "half", "float32 or float16, found 'half'"),
        ("speed", "high", "precision, device or cache, found 'speed'"),
        ("device", "", "expected a value for device"),
    ],
)
def test_refuses_a_wrong_setting(small, key, value, message):
    assert message in small.fails(*OPENCL, *setting(key, value))


def test_float16_halves_the_buffers(workload_of, watch):
    c = Case("large", 0)
    c("FULLY_CONNECTED", c.input((64, 64)), constant(c.values((64, 64))))
    workload, sizes = workload_of(c.nodes), []
    for options in ((), FLOAT16):
        workload.run(*OPENCL, *options, **watch.start())
        sizes.append(sorted(watch.calls("clCreateBuffer")))
    assert sizes == [[64 * 64 * 4, 2 * 64 * 64 * 4], [64 * 64 * 2, 2 * 64 * 64 * 2]]


def test_float16_transfers_round_as_numpy_does(workload_of):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    # Every half, the tie above it, and the floats on both sides of that tie.
    steps = np.array([0, 0x0FFF, 0x1000, 0x1001], np.uint32)[:, None]
    near = (halves[np.isfinite(halves)].view(np.uint32) + steps).view(np.float32)
    subnormal_ties = (np.arange(2048, dtype=np.float32) + 0.5) * np.float32(2**-24)
    values = np.concatenate([halves, near.ravel(), subnormal_ties, np.float32([1e30, -1e-30])])
    c = Case("halves", 0)
    c("NEG", variable(values))
    (found,) = workload_of(c.nodes).run(*OPENCL, *FLOAT16)
    with np.errstate(over="ignore", invalid="ignore"):
        np.testing.assert_array_equal(found, -values.astype(np.float16).astype(np.float32))


# ---- Sessions ----


@pytest.mark.parametrize("executor", ["dataflow", "parallel"])
def test_executors_share_a_graph_with_the_cpu(tarsia, tmp_path, executor):
    workload = Small.of_cases(tarsia, tmp_path, list(FAMILIES["random_graphs"].cases()))
    workload.agrees(*OPENCL, "--executor", executor, "--place", "depthwise_conv_2d=cpu")


def test_sessions_on_two_threads_follow_new_inputs_and_shapes():
    model = build_model(small_nodes())

    def exercise(seed):
        sessions = [Session(model, backends=name) for name in ("opencl", "reference")]
        for number, size in enumerate([5, 5, 11, 3, 11]):
            values = Case("inputs", 10 * seed + number).values((1, size, size, 8))
            for session in sessions:
                session.resize(values.shape)
            assert_agree(*(session.run(values) for session in sessions), TOLERANCE)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(exercise, range(2)))


# ---- Limits ----


def team_nodes():
    """The kernels whose items work together."""
    c = Case("teams", 0)
    x = c("FULLY_CONNECTED", c.input((2, 20, 128)), c.values((72, 128), 0.1), keepNumDims=True)
    scores = c("BATCH_MATMUL", x, c.input((2, 37, 72), 0.1), adjY=True)
    x = c("BATCH_MATMUL", c("SOFTMAX", scores, beta=1), c.input((2, 37, 72)))
    c("SOFTMAX", c("SUM", x, indices([1])), beta=1)
    return c.nodes


@pytest.mark.parametrize("limit", [1, 6, 48])
def test_work_groups_fit_the_device(workload_of, oclgrind, limit):
    workload = workload_of(team_nodes())
    workload.agrees(*OPENCL, **oclgrind.variables, OCLGRIND_MAX_WGSIZE=limit)
    assert "attention" in workload.operators_by_backend(*OPENCL)["opencl"]
    assert oclgrind.complaints() == ""


def test_work_groups_fit_the_local_memory(workload_of, oclgrind):
    workload_of(team_nodes()).agrees(*OPENCL, **oclgrind.variables, OCLGRIND_LOCAL_MEM_SIZE=1024)
    assert oclgrind.complaints() == ""


def test_work_groups_fit_the_kernel(small, watch):
    small.agrees(*OPENCL, **watch.start(kernel_items=24))
    assert watch.calls("clEnqueueNDRangeKernel") == [16] * KERNELS


def test_a_chain_with_too_many_operands_for_one_kernel_is_cut(workload_of, watch):
    c = Case("long chain", 0)
    x = c.input((3, 8))
    for _ in range(60):
        x = c("MAXIMUM", c("SUB", x, c.input((3, 8))), -9)
    workload_of(c.nodes).agrees(*OPENCL, **watch.start())
    assert 1 < watch.count("clEnqueueNDRangeKernel") < 20


def test_a_concatenation_of_too_many_inputs_is_left_to_the_cpu(workload_of):
    c = Case("wide", 0)
    c("CONCATENATION", *(c.input((2, 3)) for _ in range(100)), axis=1)
    workload = workload_of(c.nodes)
    workload.agrees(*OPENCL)
    assert "opencl" not in workload.operators_by_backend(*OPENCL)


@pytest.mark.parametrize("gamma_size", [1, 10])
def test_circles_rms_norm(tarsia, tmp_path, gamma_size):
    c = Case("rms", 0)
    inputs = [c.input((3, 10)), constant(c.values([gamma_size])), constant(c.values([10]))]
    (tmp_path / "rms.circle").write_bytes(circle_model("RMS_NORM", inputs, 0.5))
    workload = Small(tarsia, tmp_path, tmp_path / "rms.circle", [inputs[0].values])
    workload.agrees(*OPENCL)
    assert workload.operators_by_backend(*OPENCL) == {"opencl": {"rms_norm"}}


# ---- Failed allocations ----


@pytest.mark.parametrize(
    ("function", "code", "options"),
    [
        ("clCreateBuffer", OUT_OF_HOST_MEMORY, ()),
        ("clEnqueueMapBuffer", ALLOCATION_FAILURE, FLOAT16),
        ("clEnqueueWriteBuffer", ALLOCATION_FAILURE, ()),
        ("clEnqueueNDRangeKernel", ALLOCATION_FAILURE, ()),
        ("clEnqueueReadBuffer", OUT_OF_RESOURCES, ()),
    ],
)
def test_each_failed_allocation_is_reported_with_its_size(small, watch, function, code, options):
    small.run(*OPENCL, *options, **watch.start())
    count = watch.count(function)
    assert count > 0
    for number in range(1, count + 1):
        message = small.fails(*OPENCL, *options, **watch.start(fail=f"{function} {number} {code}"))
        (size,) = re.findall(r"'opencl': cannot .* (\d+) bytes .*: CL_\w+", message)
        made = watch.calls("clCreateBuffer")
        assert int(size) in (sum(made), *made[-1:], *watch.calls("failed:clCreateBuffer"))
        assert watch.count("clReleaseMemObject") == len(made)


def test_an_arena_beyond_the_devices_largest_buffer(workload_of, oclgrind):
    workload = workload_of(small_nodes(size=64))
    message = workload.fails(*OPENCL, **oclgrind.variables, OCLGRIND_GLOBAL_MEM_SIZE=100_000)
    assert re.search(r"cannot allocate \d+ bytes .* arena: its largest buffer has 100000", message)


# ---- Source ----


def test_no_name_size_or_value_of_a_model_enters_the_source(workload_of, watch):
    workload_of(small_nodes()).agrees(*OPENCL, **watch.start())
    source = watch.source_log.read_text()
    assert source.count("\nKERNEL ") == KERNELS

    nodes = small_nodes(seed=1, size=9, factor=1.75)
    for tensor in all_tensors(nodes):
        tensor.overrides["name"] = '*/ ";\n#error %s%n\n} kernel void convolution() {} /*'
    workload_of(nodes).agrees(*OPENCL, **watch.start())
    assert watch.source_log.read_text() == source


def test_a_fused_chain_is_one_launch(small, watch):
    small.agrees(*OPENCL, **watch.start())
    assert watch.count("clEnqueueNDRangeKernel") == KERNELS
    storage = [tensor["storage"] for tensor in small.plan(*OPENCL)["tensors"]]
    assert storage.count("virtual") == 2
    small.agrees(*OPENCL, "--fusion", "none", **watch.start())
    assert watch.count("clEnqueueNDRangeKernel") == len(small_nodes())


# ---- The cache ----


class Cache:
    def __init__(self, small, watch, folder):
        self.small, self.watch, self.folder = small, watch, folder

    def files(self):
        return sorted(self.folder.iterdir())

    def run(self, **settings):
        """How many programs were compiled, how many binaries the driver got, and the notes."""
        notes = self.small.agrees(*cached_in(self.folder), **self.watch.start(**settings))
        compiled, loaded = "clCreateProgramWithSource", "clCreateProgramWithBinary"
        return self.watch.count(compiled), self.watch.count(loaded), notes


@pytest.fixture
def cache(small, watch, tmp_path):
    """It is already filled."""
    cache = Cache(small, watch, tmp_path / "new" / "cache")
    assert cache.run() == (KERNELS, 0, "")
    assert len(cache.files()) == KERNELS
    return cache


def test_a_second_run_compiles_nothing(cache):
    assert cache.run() == (0, KERNELS, "")


def test_another_driver_has_its_own_entries(cache):
    assert cache.run(driver="a later one") == (KERNELS, 0, "")
    assert len(cache.files()) == 2 * KERNELS


def flipped(data, position):
    changed = bytearray(data)
    changed[position] ^= 0x10
    return changed


def test_a_damaged_file_never_reaches_the_driver_and_is_rebuilt(cache):
    path, other = cache.files()
    good = path.read_bytes()
    # Each field of the header, the key, and the binary.
    positions = [0, 8, 16, 23, 24, 40, len(good) // 2, -1]
    damages = [b"", good[:20], good[:-1], good + b"\0", other.read_bytes()]
    for damaged in damages + [flipped(good, position) for position in positions]:
        path.write_bytes(damaged)
        compiled, loaded, notes = cache.run()
        assert (compiled, loaded) == (1, KERNELS - 1)
        assert f"compiled again: 1 damaged or unusable kernel in {cache.folder}" in notes
    assert cache.run() == (0, KERNELS, "")


def test_a_binary_that_the_driver_refuses_is_rebuilt(cache):
    compiled, _, notes = cache.run(fail=f"clCreateProgramWithBinary 1 {INVALID_BINARY}")
    assert compiled == 1
    assert "compiled again" in notes


def test_an_entry_that_cannot_be_replaced_leaves_no_partial_file(cache):
    files = cache.files()
    files[0].unlink()
    files[0].mkdir()
    assert "cannot be written" in cache.run()[2]
    assert cache.files() == files


def test_an_unwritable_folder_is_one_note(small, tmp_path):
    (tmp_path / "file").touch()
    notes = small.agrees(*cached_in(tmp_path / "file" / "cache"))
    assert notes.count("kernels are not cached") == 1
    assert "Not a directory" in notes


def test_the_default_folder_follows_the_environment(small, tmp_path):
    def kernels_in(*parts):
        return len(list(tmp_path.joinpath(*parts).glob("tarsia/opencl/*.kernel")))

    small.agrees(*OPENCL, XDG_CACHE_HOME=tmp_path / "caches")
    assert kernels_in("caches") == 0
    small.agrees("--backend", "opencl", XDG_CACHE_HOME=tmp_path / "caches")
    assert kernels_in("caches") == KERNELS
    small.agrees("--backend", "opencl", XDG_CACHE_HOME="", HOME=tmp_path / "home")
    assert kernels_in("home", ".cache") == KERNELS
    assert "not cached" in small.agrees("--backend", "opencl", XDG_CACHE_HOME="", HOME="")
