import re
import subprocess
import sys
import tarfile

import pytest
import ranklens
from conftest import AMG, CORPUS, PROJECT, needs_corpus


def run_examples(page, folder, *, with_tau=False, then=""):
    blocks = re.findall(r"```python\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    (folder / "examples").symlink_to(PROJECT / "examples")
    code = "\n".join([*(block for block in blocks if with_tau or "adios2" not in block), then])
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True, timeout=300)


@pytest.mark.parametrize("page", ["python.md", "clusters.md"])
def test_the_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


def test_the_recipe_for_r_reads_every_flag(tmp_path):
    run = ranklens.open(AMG / "run-1")
    run.convert("csv", tmp_path / "tables")
    [recipe] = re.findall(r"```r\n(.*?)```", (PROJECT / "docs/formats.md").read_text(), re.DOTALL)
    count = "for (table in list(links, collectives)) cat(colSums(table[names(table) %in% c({})], na.rm = TRUE), '')"
    tables = [run.table("links"), run.table("collectives")]
    flags = {name: table[name] for table in tables for name in table.column_names if table[name].type == "bool"}
    script = recipe + count.format(", ".join(map(repr, flags)))
    printed = subprocess.run(["Rscript", "-"], input=script, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed.stdout.split() == [str(column.to_pylist().count(True)) for column in flags.values()]


@needs_corpus
def test_corpus_the_example_for_tau_reads_every_call(tmp_path):
    with tarfile.open(CORPUS / "chimbuko/tau-heat2d-bp3.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    check = "assert (tau.summary().counts['states'], len(tau.table('states')['rank'].unique())) == (13_827, 12)"
    run_examples("python.md", tmp_path, with_tau=True, then=check)
