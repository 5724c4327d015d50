"""`waits` against a simulator that knows the truth, and on the same programs under real MPIs."""

from concurrent.futures import ProcessPoolExecutor

import pytest
from simulated import real, tool
from simulated.checks import BASIC, VARIANTS, judge
from simulated.truth import PATTERNS

PROGRAMS = 300
REAL_SEEDS = [378, 18, 324]


@pytest.fixture(scope="module")
def verdicts():
    with ProcessPoolExecutor() as pool:
        return list(pool.map(judge, range(PROGRAMS), chunksize=10))


@pytest.fixture(scope="module")
def layer_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("layers")


def test_the_programs_have_every_pattern(verdicts):
    assert {pattern for verdict in verdicts for pattern in verdict.patterns} == set(PATTERNS)


@pytest.mark.parametrize("check", [*BASIC, *VARIANTS])
def test_simulated_runs_get_the_true_answer(verdicts, check):
    checked = {verdict.seed: verdict.complaints[check] for verdict in verdicts if check in verdict.complaints}
    failed = {seed: complaints for seed, complaints in checked.items() if complaints}
    assert len(checked) >= 10
    assert len(failed) <= (len(checked) // 100 if check == "planted first" else 0), failed


@pytest.mark.parametrize("mpi", real.LAUNCHERS)
@pytest.mark.parametrize("seed", REAL_SEEDS)
def test_the_planted_delay_comes_first_in_a_real_run(seed, mpi, layer_cache, tmp_path):
    program = real.small_program(seed)
    answer = real.waits_under(mpi, program, tmp_path, layer_cache)
    assert answer["problems"] == []
    assert tool.is_planted(answer["causes"][0], program.delay.rank, program.delay.statement.line), answer["causes"][:3]
