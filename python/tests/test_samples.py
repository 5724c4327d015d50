"""A real sampled recording."""

import re
from collections import Counter

import duckdb
import pyarrow.parquet as pq
import pytest
import ranklens
from conftest import PROJECT, assert_loses_no_column, printed, program


@pytest.fixture(scope="module")
def run(sampled):
    return ranklens.open(sampled)


@pytest.mark.parametrize("command", ["summary", "anomalies", "waits"])
def test_results_have_what_samples_add(run, sampled, command):
    assert_loses_no_column(getattr(run, command)(), printed(command, sampled))


def test_a_comparison_has_its_functions(run, sampled):
    other = PROJECT / "tests/formats/recording-2-sampled"
    comparison = ranklens.compare(other, run)
    assert_loses_no_column(comparison, printed("compare", other, sampled))
    assert "odd_work" in comparison.functions["name"].to_pylist()


def test_the_setup_is_a_value_and_is_empty_without_samples(run):
    summary, plain = run.summary(), ranklens.open(PROJECT / "examples/runs/stencil.trace").summary()
    assert (summary.setup["command"], summary.setup["ranks"]) == (["./app"], 3)
    states = Counter(run.table("samples")["state"].to_pylist())
    assert summary.sampled["samples"] == states["Running"] + states["Kernel"] + states["Blocked"]
    assert (plain.setup, plain.sampled, plain.functions.num_rows, plain.threads.num_rows) == (None, None, 0, 0)


def test_the_tables_in_memory_are_those_that_convert_writes(run, sampled, tmp_path):
    assert program("convert", sampled, "--to=parquet", "-o", tmp_path).returncode == 0
    for name in ["samples", "stacks", "stretches", "counts", "phases"]:
        assert run.table(name) == pq.read_table(tmp_path / f"{name}.parquet"), name
    assert run.table("phases")["name"].to_pylist() == ["steps"] * 3
    assert ranklens.open(tmp_path).summary().to_dict() | {"format": 0} == run.summary().to_dict() | {"format": 0}


def test_the_queries_of_the_manual_give_the_times_of_the_summary(run):
    database = duckdb.connect()
    for name in ["samples", "stacks"]:
        database.register(name, run.table(name))
    queries = re.findall(r"```sql\n(.*?)```", (PROJECT / "docs/convert.md").read_text(), re.DOTALL)
    functions = run.summary().functions.to_pylist()
    for query, column in zip(queries, ["self", "total"], strict=True):
        times = dict(database.sql(query).fetchall())
        for name in ["even_work", "odd_work", "nap"]:
            [expected] = (function[column] for function in functions if function["name"] == name)
            assert times.get(name, 0) == pytest.approx(expected, abs=1e-6)
    assert times["nap"] > 0.25


def test_folded_stacks_keep_all_sampled_time(run, tmp_path):
    run.convert("folded", tmp_path / "folded", rank=2)
    lines, times = (tmp_path / "folded").read_text().splitlines(), Counter()
    for stack, count in (line.rsplit(" ", 1) for line in lines):
        times[stack.endswith(";[blocked]")] += int(count)
    samples = run.table("samples").to_pandas().query("rank == 2")
    expected = samples.groupby(samples["state"] == "Blocked")["weight"].sum() * 1e6
    assert times == pytest.approx(expected.to_dict(), abs=len(lines))
