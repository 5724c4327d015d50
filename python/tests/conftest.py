import json
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
CORPUS = PROJECT.parent / "shared" / "corpus"
STENCIL = PROJECT / "examples/runs/stencil.trace"
AMG = PROJECT / "examples/runs/amg"
PROGRAM = Path(sys.executable).with_name("ranklens")

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="needs the corpus")


def program(*arguments):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, check=False)


def printed(*arguments):
    outcome = program(*arguments, "--json")
    assert outcome.returncode == 0, outcome.stderr
    return json.loads(outcome.stdout)
