"""Every backend agrees with the reference on the cases of backend_cases.py."""

import pytest
from backend_cases import FAMILIES
from backend_support import FLOAT16, OPENCL, REFERENCE, TRANSFERS, Workload, assert_agree

pytest_plugins = ["opencl_fixtures"]

TOLERANCE = 1e-4  # of a case's largest output

# The options, and the tolerance.
BACKENDS = {
    "cpu": (("--backend", "cpu"), TOLERANCE),
    "opencl": (OPENCL, TOLERANCE),
    "opencl float16": ((*OPENCL, *FLOAT16), 2e-3),
}

# All other nodes must run on OpenCL.
LEFT_BY_OPENCL = {"random_graphs": {"cumsum"}, "unusual_forms": FAMILIES["unusual_forms"].operators}


class Trial:
    def __init__(self, name, tarsia, folder):
        self.name = name
        self.cases = list(FAMILIES[name].cases())
        self.workload = Workload.of_cases(tarsia, folder, self.cases)
        self.expected = self.workload.run(*REFERENCE)


@pytest.fixture
def trial(name, tarsia, tmp_path):
    return Trial(name, tarsia, tmp_path)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", FAMILIES)
def test_agrees_with_the_reference(trial, backend):
    options, tolerance = BACKENDS[backend]
    assert_agree(trial.workload.run(*options), trial.expected, tolerance, trial.cases)


@pytest.mark.parametrize("name", FAMILIES)
def test_example_plugin_agrees_with_the_reference(trial, example_plugin):
    options = ("--backend", example_plugin)
    assert_agree(trial.workload.run(*options), trial.expected, TOLERANCE, trial.cases)
    if trial.name in ("unary_operators", "reshapes", "fused_chains"):
        assert "example" in trial.workload.operators_by_backend(*options)


@pytest.mark.parametrize("backend", ["opencl", "opencl float16"])
@pytest.mark.parametrize("name", FAMILIES)
def test_opencl_takes_the_nodes_that_it_should(trial, name, backend):
    placed = trial.workload.operators_by_backend(*BACKENDS[backend][0])
    taken = placed.pop("opencl", set())
    left = set().union(*placed.values())
    assert left == LEFT_BY_OPENCL.get(name, set())
    assert taken >= FAMILIES[name].operators - left
    assert not taken & left


@pytest.mark.parametrize("name", ["fused_chains"])
def test_opencl_makes_each_chain_one_group(trial):
    plan = trial.workload.plan(*OPENCL)
    kernels = {step["group"] for step in plan["steps"] if step["operator"] not in TRANSFERS}
    assert len(kernels) == len(trial.cases)


@pytest.mark.parametrize("backend", ["opencl", "opencl float16"])
@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "unusual_forms"])
def test_kernels_have_no_stray_access_or_race(trial, backend, oclgrind, apart, plugin):
    options, tolerance = BACKENDS[backend]
    options = [apart if word == "opencl" else word for word in options]
    found = trial.workload.run(*options, APART_PLUGIN=plugin, **oclgrind.variables)
    assert oclgrind.complaints() == ""
    assert_agree(found, trial.expected, tolerance, trial.cases)
