"""The onnx package's node tests. `python tests/python/onnx_nodes.py PATTERN` explains a failure."""

import zlib

import pytest
from onnx_nodes import FORMS, REFUSED, cases, is_counted, nodes_of, try_case

pytestmark = pytest.mark.usefixtures("binary")

SHARDS = 8


def listed():
    return set(REFUSED.read_text().split())


def names_its_cause(case, message):
    """By an operator, or else by the opset or the type that is the obstacle."""
    names = {node.op_type for node in nodes_of(case.model.graph)}
    return any(name in message for name in names) or "opset" in message or "a type that" in message


@pytest.mark.parametrize("shard", range(SHARDS))
def test_each_case_is_right_or_refused_by_name(shard):
    refused = listed()
    for name, case in cases().items():
        if zlib.crc32(name.encode()) % SHARDS != shard:
            continue
        for form, backend in [*((form, "cpu") for form in FORMS), ("given", "reference")]:
            try:
                message = try_case(case, form, backend)
            except Exception as error:
                raise AssertionError(f"{name} is wrong as {form} on {backend}") from error
            assert message is None or names_its_cause(case, message), (name, message)
            if is_counted(case) and name not in refused:
                assert message is None, (name, form, message)
            elif is_counted(case) and form == "given":
                assert message is not None, f"{name} passes now: take it off {REFUSED.name}"


def test_nineteen_in_twenty_pass():
    counted = {name for name, case in cases().items() if is_counted(case)}
    assert listed() <= counted
    assert len(listed()) <= len(counted) / 20
