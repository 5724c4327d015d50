"""Between which times each wait must lie, given what a recording has lost."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from .simulator import LATENCY_BETWEEN_HOSTS, MOST_OVERHEAD
from .truth import all_calls, last_partners

# In the second of two barriers in a row, word goes from any host to any other within two latencies, one call and the
# least work. So no clocks that respect both barriers can be further off, at the start, at the end, or between.
CLOCK_ERROR = 2 * LATENCY_BETWEEN_HOSTS + 2 * MOST_OVERHEAD + 1000


@dataclass(frozen=True, order=True)
class Row:
    rank: int
    line: int
    pattern: str


@dataclass
class Bound:
    least: float = 0
    most: float = 0

    def add(self, least, most):
        self.least += least
        self.most += most


def row_of(call, pattern):
    return Row(call.rank, call.statement.line, pattern)


def exact(waits):
    bounds = defaultdict(Bound)
    for wait in waits:
        bounds[row_of(wait.call, wait.pattern)].add(wait.time, wait.time)
    return bounds


def with_wrong_clocks(threads, waits, drift):
    """Nobody can tell which clock runs true, so durations may be off by `drift` too."""
    bounds = defaultdict(Bound)
    for call in all_calls(threads):
        # Where two instants are closer than the clocks can tell, the whole wait may go to another pattern.
        instants = sorted([call.start, *last_partners(call).values()])
        is_close = len(instants) > 2 and any(b - a <= 2 * CLOCK_ERROR for a, b in pairwise(instants))
        error = 2 * CLOCK_ERROR + (call.end - call.start) * (drift + is_close)
        for pattern in _possible_patterns(call):
            bounds[row_of(call, pattern)].add(-error, error)
    for wait in waits:
        if wait.pattern != "wrong_order":
            bounds[row_of(wait.call, wait.pattern)].add(wait.time, wait.time)
        # Which of two messages was sent first may also be closer than that.
        if wait.pattern == "late_sender":
            bounds[row_of(wait.call, "wrong_order")].add(0, wait.time)
    return bounds


def with_cut_end(threads, waits, deaths):
    """A call that ended before any rank was killed keeps its wait. A later one may have any that fits in it."""
    first, last = min(deaths.values()), max(deaths.values())
    bounds = defaultdict(Bound)

    def is_whole(call):
        messages = (operation.message for operation in call.ended.values() if operation.message)
        # A probe is tied to its message by the receive that follows.
        found = (operation.receive.message for operation in call.ended.values() if operation.receive)
        known = [call.end, *(own.revealed for own in messages), *(own.received for own in found)]
        return max(known) <= first

    for wait in waits:
        if is_whole(wait.call):
            # The message that makes an order wrong may be received after the cut.
            bounds[row_of(wait.call, wait.pattern)].add(wait.time * (wait.pattern != "wrong_order"), wait.time)
    for call in all_calls(threads):
        if not is_whole(call) and call.start <= deaths[call.rank]:
            for pattern in _possible_patterns(call):
                bounds[row_of(call, pattern)].add(0, min(call.end, last) - call.start)
    return bounds


def _possible_patterns(call):
    patterns = {need.pattern for need in call.needs()} - {None}
    # Its probe has waited, but on a wrong clock the message may seem to come later.
    if call.name == "MPI_Mrecv":
        patterns.add("late_sender")
    if "late_sender" in patterns:
        patterns.add("wrong_order")
    if {"late_sender", "late_receiver"} <= patterns:
        patterns.add("late_receiver_after_sender")
    return patterns
