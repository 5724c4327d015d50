"""What happens in a simulated run."""

from __future__ import annotations

from dataclasses import dataclass, field

from .program import Arguments, Communicator, Function, Statement


@dataclass(eq=False)
class Moment:
    """The start of a call that others may be blocked for. It has no time until that is known."""

    time: int | None = None
    rank: int | None = None
    # The threads that are blocked for it.
    sleepers: list = field(default_factory=list)


@dataclass
class Need:
    pattern: str | None
    moment: Moment
    # False if another library could have blocked for it, and this one does not.
    binds: bool = True


@dataclass(eq=False)
class Message:
    sender: int
    tag: int
    size: int
    sent: int
    # The start of the call that lets its data flow.
    accepted: Moment = field(default_factory=Moment)
    # The end of the call that showed who took it, if a wildcard did.
    revealed: int = 0
    # The end of the call that received it.
    received: int = 0


@dataclass(eq=False)
class Receive:
    """Or a probe."""

    comm: Communicator
    source: int
    tag: int
    posted: int
    # Whether it takes the message from the queue, and whether it also lets the data flow.
    removes: bool
    accepts: bool
    sent: Moment = field(default_factory=Moment)
    message: Message | None = None


@dataclass
class Operation:
    """What a request stands for, or what a blocking call does."""

    needs: list[Need] = field(default_factory=list)
    receive: Receive | None = None
    message: Message | None = None


@dataclass(eq=False)
class Call:
    rank: int
    function: Function
    statement: Statement
    arguments: Arguments
    # As they were at run time.
    tag: int
    source: int | None
    start: int
    end: int = 0
    # Those that it ended, by the place of their request, or None for its own.
    ended: dict[int | None, Operation] = field(default_factory=dict)
    failed_polls: int = 0
    has_succeeded: bool = True

    @property
    def name(self):
        return self.statement.name

    def polls_nothing(self):
        """Such a poll is only counted, and leaves no record."""
        return self.name in ("MPI_Test", "MPI_Testall") and self.has_succeeded and not self.ended

    def needs(self):
        return [need for operation in self.ended.values() for need in operation.needs]
