"""The names that the first release promised."""

import inspect
from functools import reduce
from itertools import takewhile

import pytest
import ranklens
from conftest import PROJECT

LINES = [line for line in (PROJECT / "tests/released/python.txt").read_text().splitlines() if line[0] != "#"]


@pytest.mark.parametrize("line", LINES, ids=lambda line: line.split()[0])
def test_a_released_name_is_still_there_and_takes_the_same_arguments(line):
    name, *parameters = line.split()
    assert name.split(".")[0] in ranklens.__all__
    found = reduce(getattr, name.split("."), ranklens)
    if not parameters:
        return
    signature = inspect.signature(found)
    own = ["self"] if "." in name else []
    positional = own + list(takewhile(lambda parameter: parameter[0] != "*", parameters))
    assert list(signature.parameters)[: len(positional)] == positional
    assert {parameter.lstrip("*") for parameter in parameters} - {""} <= signature.parameters.keys()
    # No new parameter may be required.
    signature.bind(**{parameter: None for parameter in own + parameters if parameter[0] != "*"})
