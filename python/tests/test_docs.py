import re
import subprocess
import sys
import tarfile

import pytest
from conftest import CORPUS, PROJECT, needs_corpus


def run_examples(page, folder, *, with_tau=False, then=""):
    blocks = re.findall(r"```python\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    (folder / "examples").symlink_to(PROJECT / "examples")
    code = "\n".join([*(block for block in blocks if with_tau or "adios2" not in block), then])
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True, timeout=300)


@pytest.mark.parametrize("page", ["python.md", "clusters.md"])
def test_the_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


@needs_corpus
def test_corpus_the_example_for_tau_reads_every_call(tmp_path):
    with tarfile.open(CORPUS / "chimbuko/tau-heat2d-bp3.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    check = "assert (tau.summary().counts['states'], len(tau.table('states')['rank'].unique())) == (13_827, 12)"
    run_examples("python.md", tmp_path, with_tau=True, then=check)
