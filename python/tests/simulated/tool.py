"""Runs ranklens: the one that RANKLENS names, or else the one installed beside Python, which is slower to start."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from .program import SOURCE_FILE

RANKLENS = Path(os.environ.get("RANKLENS", Path(sys.executable).with_name("ranklens"))).absolute()
ALL_ROWS = "--top=1000000"


class RefusedError(Exception):
    pass


def run(*arguments, **options):
    outcome = subprocess.run([RANKLENS, *map(str, arguments)], capture_output=True, text=True, check=False, **options)
    if outcome.returncode != 0:
        raise RefusedError(f"{arguments[0]} ended with status {outcome.returncode}: {outcome.stderr}")
    return outcome.stdout


def answer(command, path):
    return json.loads(run(command, path, "--json", ALL_ROWS, "--threads=1"))


def line_of(row):
    """That of a row's `place`, or 0 if it has none."""
    found = re.search(rf"{re.escape(SOURCE_FILE)}:(\d+)", row["place"])
    return int(found[1]) if found else 0


def is_planted(cause, rank, line):
    return cause["rank"] == rank and line_of(cause) == line and cause["place"].startswith("computation before")
