"""A run that is larger than memory, in an interpreter of its own."""

import gzip
import os
import subprocess
import sys

import pytest
from conftest import STENCIL

SCRIPT = """
import resource, sys
import ranklens

big, small, limit, usage = sys.argv[1:]
ranklens.open(small).summary()
used = next(int(line.split()[1]) << 10 for line in open("/proc/self/status") if line.startswith(usage))
resource.setrlimit(getattr(resource, limit), (used + 250_000_000, resource.RLIM_INFINITY))
try:
    print(ranklens.open(big).summary().to_dict()["counts"]["events"])
except MemoryError as error:
    print(error)
print(ranklens.open(small).summary().to_dict()["counts"]["containers"])
"""
HEADER = """%EventDef PajeDefineEventType 0
% Name string
% Type string
%EndEventDef
%EventDef PajeNewEvent 1
% Time date
% Type string
% Container string
% Value string
%EndEventDef
0 E 0
"""
EVENTS = 25_000_000


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "big.gz"
    path.write_bytes(gzip.compress(HEADER.encode()) + gzip.compress(b"1 1 E 0 x\n" * (EVENTS // 100)) * 100)
    return path


def lines(big, limit, usage, folder):
    command = [sys.executable, "-c", SCRIPT, big, STENCIL, limit, usage]
    settings = {"TMPDIR": str(folder), "RAYON_NUM_THREADS": "2"}
    return subprocess.check_output(command, env=os.environ | settings, text=True, timeout=300).splitlines()


def test_what_memory_has_no_room_for_is_spilled(big):
    assert lines(big, "RLIMIT_DATA", "VmData", "/var/tmp") == [str(EVENTS), "9"]


@pytest.mark.parametrize(
    ("limit", "usage", "cause"),
    [("RLIMIT_AS", "VmSize", "`ulimit -v` allows. Raise"), ("RLIMIT_DATA", "VmData", "cannot be spilled to")],
)
def test_the_interpreter_outlives_a_lack_of_memory(big, tmp_path, limit, usage, cause):
    error, containers = lines(big, limit, usage, tmp_path / "absent")
    assert error.startswith("out of memory")
    assert cause in error
    assert containers == "9"
