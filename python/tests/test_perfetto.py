"""What Perfetto's own trace processor makes of our Chrome JSON."""

import json
import random
from collections import Counter
from typing import NamedTuple

import perfetto
import pytest
import ranklens
from conftest import AMG, CORPUS, STENCIL, needs_corpus

pytestmark = pytest.mark.filterwarnings("ignore::ranklens.ProblemWarning")

SLICES = """
    select json_object('id', slice.id, 'parent', slice.parent_id, 'name', slice.name, 'start', ts, 'end', ts + dur,
                       'is_mark', category is 'ranklens.mark', 'process', process.name)
    from slice join thread_track on thread_track.id = track_id join thread using (utid) join process using (upid)
"""
FLOWS = "select json_array(slice_out, slice_in) from flow"
LOSSES = "select json_array(name, value) from stats where value > 0 and (severity != 'info' or name glob 'flow_*')"


class End(NamedTuple):
    """Times are nanoseconds. Perfetto draws an arrow from one end's `leaves` to the other's `enters`."""

    process: str
    call: str | None
    call_start: int | None
    call_end: int | None
    enters: int
    leaves: int


def end_at(own, slices):
    """The call of a mark is the innermost slice around it that is no mark."""
    call = own
    while call.get("is_mark"):
        call = slices.get(call["parent"], {})
    return End(own["process"], call.get("name"), call.get("start"), call.get("end"), own["start"], own["end"])


def arrows_of(run, folder):
    """Checks what must hold for every run: nothing is lost, and no arrow points backwards."""
    run.convert("chrome", folder / "run.json", force=True)
    rows, flows, losses = perfetto.query(folder / "run.json", SLICES, FLOWS, LOSSES)
    slices, counts = {row["id"]: row for row in rows}, run.summary().counts
    arrows = [(end_at(slices[start], slices), end_at(slices[end], slices)) for start, end in flows]
    assert losses == []
    assert len(arrows) == counts["links"]
    assert sum(not row["is_mark"] for row in rows) == counts["states"] + counts["events"]
    assert [(start, end) for start, end in arrows if start.leaves > end.enters] == []
    return arrows


def trace(folder, states, links):
    """`states` are like `a MPI_Send 1 2`, in order of time, and `links` like `a 1 b 2`. Commas join them."""
    header = [line for line in STENCIL.read_text().splitlines() if line.startswith("%")]
    body = []
    for owner, name, start, end in map(str.split, filter(None, states.split(","))):
        body += [(start, f"12 {start} S {owner} {name}"), (end, f"13 {end} S {owner}")]
    for key, (sender, start, receiver, end) in enumerate(map(str.split, links.split(","))):
        body += [(start, f"15 {start} L 0 m {sender} {key} 8"), (end, f"16 {end} L 0 m {receiver} {key}")]
    body.sort(key=lambda line: float(line[0]))
    types = ["0 P 0 Process", "2 S P Call", "4 L 0 P P Message", *(f"6 {body[0][0]} {own} P 0 {own}" for own in "abc")]
    (folder / "run.trace").write_text("\n".join([*header, *types, *(line for _, line in body), ""]))
    return ranklens.open(folder / "run.trace")


CASES = {
    "an arrival as the next slice starts": (
        "a MPI_Send 1 2, a work 2 9, b work 0 3, b MPI_Recv 3 4, b work 4 9",
        "a 1 b 4",
        ["MPI_Send MPI_Recv"],
    ),
    "a late sender": ("a work 0 5, a MPI_Send 5 7, b MPI_Recv 0 6, b work 6 9", "a 5 b 6", ["MPI_Send MPI_Recv"]),
    "a departure as its call ends": ("a MPI_Send 1 2, a work 2 3, b MPI_Recv 0 2", "a 2 b 2", ["MPI_Send MPI_Recv"]),
    "calls that touch": (
        "a MPI_Send 1 2, a MPI_Ssend 2 3, b MPI_Recv 0 4, b MPI_Wait 4 5",
        "a 1 b 4, a 2 b 5",
        ["MPI_Send MPI_Recv", "MPI_Ssend MPI_Wait"],
    ),
    "calls of no length": (
        "a MPI_Irecv 1 1, a MPI_Isend 1 1, a MPI_Test 1 1, a work 1 2, b MPI_Wait 3 3, b MPI_Irecv 3 3, b work 3 4",
        "a 1 b 3",
        ["MPI_Isend MPI_Wait"],
    ),
    "two arrivals in one call": (
        "a MPI_Send 1 2, c MPI_Isend 2 3, b MPI_Waitall 0 4, b work 4 5",
        "a 1 b 4, c 2 b 4",
        ["MPI_Send MPI_Waitall", "MPI_Isend MPI_Waitall"],
    ),
    "a message to oneself": ("a MPI_Sendrecv 1 2, a work 2 3", "a 1 a 2", ["MPI_Sendrecv MPI_Sendrecv"]),
    "no slice around the ends": ("a work 0 1, b work 0 1, b work 5 6", "a 2 b 3", ["None None"]),
    "no slices at all": ("", "a 0 b 0, b 0 a 1", ["None None", "None None"]),
    "states that are not MPI's": (
        "a work 0 1, a put 1 2, b get 0 3, b work 3 4, c push 0 1",
        "a 1 b 3, c 1 b 3",
        ["put get", "push get"],
    ),
    "an arrival before its departure": ("a MPI_Send 5 6, b MPI_Recv 0 4, b work 4 9", "a 5 b 4", ["MPI_Send work"]),
    "times before 0": ("a MPI_Send -3 -2, b MPI_Recv -4 -1, b work -1 1", "a -3 b -1", ["MPI_Send MPI_Recv"]),
    "times since 1970": (
        "a MPI_Send 1700000001 1700000002, b MPI_Recv 1700000000 1700000003, b work 1700000003 1700000004",
        "a 1700000001 b 1700000003",
        ["MPI_Send MPI_Recv"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_arrow_joins_the_right_slices(case, tmp_path):
    states, links, expected = CASES[case]
    arrows = arrows_of(trace(tmp_path, states, links), tmp_path)
    assert sorted(f"{start.call} {end.call}" for start, end in arrows) == sorted(expected)


@pytest.mark.parametrize("path", [AMG / "run-1", STENCIL], ids=["amg", "stencil"])
def test_every_message_leads_from_its_send_to_its_receive(path, tmp_path):
    run = ranklens.open(path)
    arrows = arrows_of(run, tmp_path)
    assert all("send" in start.call.lower() and ("Recv" in end.call or "Wait" in end.call) for start, end in arrows)
    drawn = Counter((start.process, end.process, start.call_start, end.call_end) for start, end in arrows)
    assert drawn == Counter(
        (
            link["sender"].split("/")[0],
            link["receiver"].split("/")[0],
            round(link["start"] * 1e9),
            round(link["end"] * 1e9),
        )
        for link in run.table("links").to_pylist()
    )


def test_no_arrow_is_lost_among_crowded_instants(tmp_path):
    chance, states = random.Random(1), []
    for owner in "ab":
        times = sorted(chance.choices(range(100), k=200))
        names = chance.choices(["MPI_Send", "MPI_Recv", "MPI_Sendrecv", "work", None], k=len(times) - 1)
        states += [f"{owner} {name} {times[at]}e-9 {times[at + 1]}e-9" for at, name in enumerate(names) if name]
    starts = chance.choices(range(2, 100), k=500)
    links = [f"{chance.choice('abc')} {at}e-9 {chance.choice('abc')} {at + chance.randint(-2, 3)}e-9" for at in starts]
    assert len(arrows_of(trace(tmp_path, ",".join(states), ",".join(links)), tmp_path)) == 500


def test_a_flow_of_chrome_json_still_leads_to_the_kernel_that_it_starts(tmp_path):
    events = [
        {"ph": "X", "name": "launch", "tid": 1, "ts": 0, "dur": 2},
        {"ph": "X", "name": "earlier kernel", "tid": 2, "ts": 0, "dur": 5},
        {"ph": "X", "name": "kernel", "tid": 2, "ts": 5, "dur": 5},
        {"ph": "s", "name": "ac2g", "tid": 1, "ts": 0, "id": 1},
        {"ph": "f", "name": "ac2g", "tid": 2, "ts": 5, "id": 1, "bp": "e"},
    ]
    (tmp_path / "torch.json").write_text(json.dumps([{"pid": 1, **event} for event in events]))
    [(start, end)] = arrows_of(ranklens.open(tmp_path / "torch.json"), tmp_path)
    assert (start.call, end.call) == ("launch", "kernel")


def test_an_event_graph_keeps_its_arrows_and_says_that_its_time_is_logical(tmp_path):
    ranklens.open(AMG / "run-1").convert("graphml", tmp_path / "graph")
    arrows = arrows_of(ranklens.open(tmp_path / "graph"), tmp_path)
    assert all("send" in start.call.lower() and end.call in ["MPI_Recv", "MPI_Wait"] for start, end in arrows)
    assert {end.process for _, end in arrows} == {
        f"rank-{rank} (logical time: a microsecond is a tick)" for rank in range(6)
    }


@needs_corpus
def test_corpus_starpu_runs_for_seconds_and_not_for_hours(tmp_path):
    ranklens.open(CORPUS / "paje/starpu-dnn.trace").convert("chrome", tmp_path / "run.json")
    [[nanoseconds]] = perfetto.query(tmp_path / "run.json", "select max(ts + dur) from slice")
    assert nanoseconds == pytest.approx(4.631e9, rel=1e-3)


@needs_corpus
@pytest.mark.parametrize("name", ["starpu-dnn", "eztrace1-ring", "smpi-3.32-anysource-sendrecv", "tau-heat2d"])
def test_corpus_traces_keep_all_their_arrows(name, tmp_path):
    assert arrows_of(ranklens.open(CORPUS / f"paje/{name}.trace"), tmp_path)
