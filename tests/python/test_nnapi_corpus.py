"""The conformance cases of Android and ONE, through libneuralnetworks.so."""

import dataclasses
import gzip
import json
import math

import numpy as np
import pytest
from nnapi_driver import Compiled, Library, Operand, ResultError, assert_close

CASE_COUNTS = {"V1_0": 170, "V1_1": 113, "V1_2": 535, "Ex": 76}

# The cases that must fail, with the reason.
EXCEPTIONS = {}

OPERAND_FIELDS = {field.name for field in dataclasses.fields(Operand)}


def check_case(library, case):
    operands = [
        Operand(**{key: operand[key] for key in OPERAND_FIELDS & operand.keys()})
        for operand in case["operands"]
    ]
    operations = [(item["op"], item["inputs"], item["outputs"]) for item in case["operations"]]
    relaxed = case.get("relaxed", False)
    compiled = Compiled(library, operands, operations, case["inputs"], case["outputs"], relaxed)
    steps = 2 if "mobilenet" in case["name"] else 1
    for example in case["examples"]:
        sizes = [math.prod(output.dims) for output in compiled.outputs]
        results = compiled.run(example["inputs"], sizes)
        for position, output in enumerate(compiled.outputs):
            if position not in case.get("ignored_outputs", ()):
                expected = np.array(example["outputs"][position][: sizes[position]], output.dtype)
                assert_close(results[position], expected.reshape(output.dims), relaxed, steps)


@pytest.mark.parametrize("version", CASE_COUNTS)
def test_cases_pass_but_for_the_listed_ones(binary, corpus, version):
    library = Library(binary.parent / "lib" / "libneuralnetworks.so")
    with gzip.open(corpus / "nnapi" / f"{version}.jsonl.gz") as lines:
        cases = [json.loads(line) for line in lines]
    assert len(cases) == CASE_COUNTS[version]
    failures = {}
    for case in cases:
        try:
            check_case(library, case)
        except (AssertionError, ResultError) as failure:
            failures[case["name"]] = str(failure)
    excepted = {case["name"] for case in cases} & EXCEPTIONS.keys()
    assert failures.keys() == excepted, "\n".join(map(": ".join, failures.items()))
