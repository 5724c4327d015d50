"""An MPI program as data. All ranks are those of the world, and all times are nanoseconds."""

from __future__ import annotations

from dataclasses import dataclass, field

SOURCE_FILE = "simulated.c"
ANY = -1
# As a source: the one that the last probe found.
PROBED = -2
SMALL, LARGE = 8, 128 << 10


@dataclass(eq=False)
class Communicator:
    variable: int
    members: tuple[int, ...]
    parent: Communicator | None = None
    # Whether its ranks are the world's, however those are numbered.
    is_like_world: bool = False
    # Of its topology, each from a rank to a rank.
    edges: tuple[tuple[int, int], ...] = ()


@dataclass(eq=False)
class Resource:
    """A window or a file."""

    variable: int
    comm: Communicator


@dataclass
class Arguments:
    """What one rank passes to a call."""

    comm: Communicator | None = None
    resource: Resource | None = None
    made: Communicator | None = None
    # The receiver of a message, or the target of an access or a lock.
    to: int | None = None
    source: int | None = None
    root: int | None = None
    tag: int = 0
    # Keeps a wildcard from taking a message of the next step.
    tag_counts_steps: bool = False
    size: int = 0
    # The place of the request that the call makes, and those of the ones that it is given.
    request: int | None = None
    requests: range = range(0)
    # In a collective, the members that this one has data from and for.
    takes: tuple[int, ...] = ()
    gives: tuple[int, ...] = ()
    # Of MPI_Win_post and MPI_Win_start.
    group: tuple[int, ...] = ()
    is_exclusive: bool = False


@dataclass(eq=False)
class Statement:
    """One line: some ranks compute, and then make a call."""

    name: str
    arguments: dict[int, Arguments]
    work: int
    # Whether a poll is repeated until it succeeds.
    spins: bool = False
    line: int = 0


@dataclass(eq=False)
class Function:
    name: str
    statements: list[Statement] = field(default_factory=list)
    called_at: int = 0


@dataclass
class Routine:
    """What a thread runs."""

    name: str
    opening: list[Function]
    loop: list[Function]
    closing: list[Function]

    def functions(self):
        return [*self.opening, *self.loop, *self.closing]


@dataclass
class Delay:
    rank: int
    statement: Statement
    steps: range
    length: int


@dataclass
class Habits:
    """Choices that the standard leaves to the library."""

    lock_blocks: bool
    # Which call waits for a target's post: "start", "access" or "complete".
    post_is_awaited_in: str
    # Whether these wait for all members, also for those that they need nothing from.
    alltoallv_synchronises: bool
    files_synchronise: bool


@dataclass
class Program:
    seed: int
    # The host of each rank.
    hosts: list[int]
    steps: int
    # The main thread's, and perhaps a second one's.
    routines: list[Routine]
    delay: Delay
    habits: Habits
    # Whether it begins and ends with two barriers in a row, which show how the clocks relate.
    reveals_clocks: bool

    @property
    def ranks(self):
        return len(self.hosts)


def all_statements(routines):
    return [own for routine in routines for function in routine.functions() for own in function.statements]


def blocking_name(name):
    """MPI_Bcast for MPI_Ibcast, and for MPI_Bcast."""
    is_immediate = name.startswith("MPI_I") and not name.startswith("MPI_Init")
    return "MPI_" + name.removeprefix("MPI_I").capitalize() if is_immediate else name


def immediate_name(name):
    return "MPI_I" + name.removeprefix("MPI_").lower()
