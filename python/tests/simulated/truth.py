"""The waits of a simulated run, by the definitions in docs/waits.md."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from .events import Call

PATTERNS = [
    *["late_sender", "wrong_order", "late_receiver", "late_receiver_after_sender"],
    *["wait_at_barrier", "wait_at_nxn", "wait_at_finalize", "late_broadcast", "early_reduce", "early_scan"],
    *["wait_for_neighbour", "wait_at_new_communicator", "wait_at_file"],
    *["wait_at_window", "late_post", "early_wait", "wait_for_lock"],
]


@dataclass
class Wait:
    call: Call
    pattern: str
    time: int


def true_waits(threads):
    """Those in the wrong order come twice, since that pattern is a part of `late_sender`."""
    waits = []
    for thread in threads:
        # When the oldest of the messages that later calls receive was sent.
        oldest = math.inf
        for call in reversed(thread.calls):
            for wait in _waits_of(call):
                waits.append(wait)
                if wait.pattern == "late_sender" and oldest < call.start + wait.time:
                    waits.append(Wait(call, "wrong_order", wait.time))
            oldest = min([oldest, *(message.sent for message in received_by(call))])
    return waits


def all_calls(threads):
    return [call for thread in threads for call in thread.calls]


def received_by(call):
    return [own.receive.message for own in call.ended.values() if own.receive and own.receive.removes]


def last_partners(call):
    """For each pattern, when the last partner started that the call was blocked for."""
    last = {}
    for need in call.needs():
        if need.binds and need.pattern:
            last[need.pattern] = max(need.moment.time, last.get(need.pattern, 0))
    return last


def _waits_of(call):
    late = {pattern: time for pattern, time in last_partners(call).items() if time > call.start}
    if not late:
        return []
    pattern = max(late, key=lambda own: (late[own], own == "late_sender"))
    if pattern == "late_receiver" and "late_sender" in late:
        return [
            Wait(call, "late_sender", late["late_sender"] - call.start),
            Wait(call, "late_receiver_after_sender", late["late_receiver"] - late["late_sender"]),
        ]
    return [Wait(call, pattern, late[pattern] - call.start)]


def useful_time(thread):
    """That between its calls."""
    recorded = [call for call in thread.calls if not call.polls_nothing()]
    return sum(later.start - earlier.end for earlier, later in pairwise(recorded))


def true_traffic(threads):
    """The bytes that messages and one-sided calls moved, by the ranks that they came from and went to."""
    traffic = Counter()
    for call in all_calls(threads):
        for message in received_by(call):
            traffic[message.sender, call.rank] += message.size
        if call.name == "MPI_Get":
            traffic[call.arguments.to, call.rank] += call.arguments.size
        elif call.name in ("MPI_Put", "MPI_Accumulate"):
            traffic[call.rank, call.arguments.to] += call.arguments.size
    return traffic
