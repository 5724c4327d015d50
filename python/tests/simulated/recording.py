"""Writes simulated calls as the recorder would have: a recording of version 2."""

import json
import struct
from dataclasses import dataclass, field
from enum import IntEnum

from .library import SYNCHRONISING
from .program import ANY, SOURCE_FILE, blocking_name
from .simulator import COMPLETIONS, ONE_SIDED, RECEIVES, SENDS

Record = IntEnum(
    "Record",
    "MODULE SITE ENTER LEAVE COMMUNICATOR DUPLICATE MEMBERS SEND RECEIVE PROBE GOT COLLECTIVE REQUEST PERSISTENT START"
    " RESUME FREE DONE CANCELLED CHOICE FAILED UNFOLLOWED SEEN POLLED CUT OPENED WITHIN MISSED SPUN ACCESS OBJECT NAME"
    " DATA",
)
Access = IntEnum(
    "Access",
    "PUT GET ACCUMULATE FETCH SHARED_LOCK EXCLUSIVE_LOCK UNLOCK POST START COMPLETE WAIT READ WRITE GIVE TAKE FLUSH",
    start=0,
)
NOBODY = -2
MODULE = {"path": "/opt/simulated/app", "size": 1, "modified": 1}
EPOCH, UPTIME = 1_700_000_000 * 10**9, 1000 * 10**9
MESSAGE_HANDLE, FIRST_REQUEST_HANDLE, FIRST_RESOURCE_HANDLE = 1, 1 << 8, 1 << 16
HEADER_SIZE = 256


@dataclass
class Clock:
    offset: int = 0
    drift: float = 0

    def read(self, time):
        return UPTIME + time + round(time * self.drift)


@dataclass
class Circumstances:
    """What may differ between two recordings of one run. All are as simulated where they have no entry."""

    # By function, by rank and by host.
    names: dict[str, str] = field(default_factory=dict)
    numbers: dict[int, int] = field(default_factory=dict)
    clocks: dict[int, Clock] = field(default_factory=dict)
    # When each rank was killed.
    deaths: dict[int, int] = field(default_factory=dict)

    def number(self, rank):
        return self.numbers.get(rank, rank)


def write_recording(folder, program, threads, circumstances):
    folder.mkdir()
    communicators = {rank: Communicators() for rank in range(program.ranks)}
    # A main thread comes first, and makes the communicators that its second thread uses.
    for thread in sorted(threads, key=lambda own: own.number):
        if content := Log(program, thread, circumstances, communicators[thread.rank]).content():
            (folder / f"rank-{circumstances.number(thread.rank)}.{thread.number}.events").write_bytes(content)
    (folder / "symbols.json").write_text(json.dumps(_symbols(program, circumstances.names)))


def _symbols(program, names):
    """The address of a line is its number."""
    owners = {}
    for routine in program.routines:
        for function in routine.functions():
            owners[function.called_at] = routine.name
            owners |= {statement.line: function.name for statement in function.statements}
    frames = {
        line: [{"function": names.get(own, own), "file": SOURCE_FILE, "line": line}] for line, own in owners.items()
    }
    return [{"module": MODULE, "addresses": frames}]


class Communicators:
    """The numbers that one rank gives them."""

    def __init__(self):
        self.count, self.numbers = 0, {0: 0}

    def add(self, comm):
        self.count += 1
        self.numbers[comm.variable] = self.count
        return self.count

    def __getitem__(self, comm):
        return self.numbers[comm.variable]


class Log:
    """The file of one thread."""

    def __init__(self, program, thread, circumstances, communicators):
        self.program, self.thread, self.circumstances = program, thread, circumstances
        self.communicators = communicators
        self.clock = circumstances.clocks.get(program.hosts[thread.rank], Clock())
        self.records, self.sites = bytearray(), {}
        self.last_time = self.last_handle = self.failed_polls = 0
        self.has_polled = False
        # The call whose spin a kill cut short.
        self.spinning = None

    def content(self):
        death = self.circumstances.deaths.get(self.thread.rank, self.thread.ended.time)
        self.put(Record.MODULE, *MODULE.values())
        for call in self.thread.calls:
            # MPI_Init and polls are written only when they have ended.
            if call.start > death or (call.end > death and call.name.startswith("MPI_Init")):
                break
            site = self.site(call)
            if call.end <= death:
                self.call(call, site)
            elif call.statement.spins or call.name == "MPI_Test":
                self.spinning = call
            else:
                self.enter(call, site)
                self.before(call)
        return self.header(death) + self.records if self.sites else None

    def header(self, death):
        thread, program, spin = self.thread, self.program, self.spinning
        polls = spin.failed_polls * (death - spin.start) // (spin.end - spin.start) if spin else 0
        identity = struct.pack(
            "<12s5IqQ16s64sQ",
            *[b"ranklens-rec", 2, self.circumstances.number(thread.rank), program.ranks, thread.number, 0],
            *[EPOCH + self.clock.offset, self.failed_polls + polls, spin.name.encode() if polls else b""],
            *[f"node-{program.hosts[thread.rank]}".encode(), program.seed + 1],
        )
        unwritten = [self.site(spin) + 1, polls, death - spin.start, self.clock.read(death)] if polls else [0] * 4
        return (identity + struct.pack("<4Q", *unwritten)).ljust(HEADER_SIZE, b"\0")

    def put(self, code, *values):
        self.records.append(code)
        for value in values:
            text = value.encode() if isinstance(value, str) else None
            number = value if text is None else len(text)
            bits = number << 1 ^ number >> 63
            while bits >= 0x80:
                self.records.append(bits & 0x7F | 0x80)
                bits >>= 7
            self.records.append(bits)
            self.records += text or b""

    def put_handle(self, code, handle, *more):
        self.put(code, handle - self.last_handle, *more)
        self.last_handle = handle

    def elapsed(self, time):
        before, self.last_time = self.last_time, self.clock.read(time)
        return self.last_time - before

    def site(self, call):
        if call.statement not in self.sites:
            self.sites[call.statement] = len(self.sites)
            self.put(Record.SITE, call.name, 2, 0, call.statement.line, 0, call.function.called_at)
        return self.sites[call.statement]

    def members(self, comm):
        numbers = [self.circumstances.number(rank) for rank in comm.members]
        return sorted(numbers) if comm.is_like_world else numbers

    def peer(self, comm, rank):
        return ANY if rank == ANY else self.members(comm).index(self.circumstances.number(rank))

    def enter(self, call, site):
        self.put(Record.ENTER, site, self.elapsed(call.start))
        if self.has_polled and call.has_succeeded:
            self.put(Record.POLLED)

    def call(self, call, site):
        if call.polls_nothing():
            self.failed_polls += 1
            return
        self.failed_polls += call.failed_polls
        self.has_polled |= call.failed_polls > 0
        self.enter(call, site)
        if self.has_polled and (call.statement.spins or call.name == "MPI_Test"):
            kind = Record.SPUN if call.has_succeeded else Record.MISSED
            self.put(kind, call.failed_polls, call.statement.line, call.end - call.start)
        if call.has_succeeded:
            self.has_polled = False
            self.before(call)
            self.after(call)
        self.put(Record.LEAVE, self.elapsed(call.end))

    def before(self, call):
        """What the arguments tell."""
        name, arguments, comm = call.name.removesuffix("_init"), call.arguments, call.arguments.comm
        if name in ONE_SIDED:
            self.one_sided(call)
        elif arguments.resource and name not in ("MPI_Win_allocate", "MPI_File_open"):
            self.put_handle(Record.WITHIN, FIRST_RESOURCE_HANDLE + arguments.resource.variable)
            if name == "MPI_File_write_at_all":
                self.put(Record.ACCESS, Access.WRITE, NOBODY, arguments.size, arguments.size * call.rank)
        elif name in SENDS | RECEIVES | {"MPI_Sendrecv"}:
            if arguments.to is not None:
                self.put(Record.SEND, self.communicators[comm], self.peer(comm, arguments.to), call.tag, arguments.size)
            if call.source is not None:
                kind = Record.PROBE if name in ("MPI_Probe", "MPI_Iprobe") else Record.RECEIVE
                self.put(kind, self.communicators[comm], self.peer(comm, call.source), call.tag)
        elif name == "MPI_Mrecv":
            self.put_handle(Record.RESUME, MESSAGE_HANDLE)
        elif name == "MPI_Request_free":
            self.put_handle(Record.FREE, FIRST_REQUEST_HANDLE + arguments.requests[0])
        elif comm:
            self.collective(call)

    def collective(self, call):
        arguments, comm = call.arguments, call.arguments.comm
        root = NOBODY if arguments.root is None else self.peer(comm, arguments.root)
        self.put(Record.COLLECTIVE, self.communicators[comm], root)
        name = blocking_name(call.name)
        if name not in SYNCHRONISING:
            self.put(Record.DATA, *_data(name, call))
        if name.startswith("MPI_Neighbor"):
            for kind, neighbours in [(Access.GIVE, arguments.gives), (Access.TAKE, arguments.takes)]:
                for neighbour in neighbours:
                    self.put(Record.ACCESS, kind, self.peer(comm, neighbour), arguments.size, 0)

    def one_sided(self, call):
        arguments, comm = call.arguments, call.arguments.comm
        self.put_handle(Record.OBJECT, FIRST_RESOURCE_HANDLE + arguments.resource.variable)
        action = call.name.rsplit("_", 1)[1].upper()
        if action == "LOCK":
            action = "EXCLUSIVE_LOCK" if arguments.is_exclusive else "SHARED_LOCK"
        if action in ("COMPLETE", "WAIT"):
            self.put(Record.ACCESS, Access[action], NOBODY, 0, 0)
            return
        size = 0 if call.name.startswith("MPI_Win") else arguments.size
        for target in arguments.group or [arguments.to]:
            self.put(Record.ACCESS, Access[action], self.peer(comm, target), size, size * call.rank)

    def after(self, call):
        """What the results tell."""
        name, arguments = call.name, call.arguments
        if name in COMPLETIONS:
            for place, operation in call.ended.items():
                if name == "MPI_Waitany":
                    self.put(Record.CHOICE, place - arguments.requests[0])
                self.put_handle(Record.DONE, FIRST_REQUEST_HANDLE + place, *self.status(operation))
        elif name in ("MPI_Start", "MPI_Startall"):
            for place in arguments.requests:
                self.put_handle(Record.START, FIRST_REQUEST_HANDLE + place)
        elif arguments.request is not None:
            kind = Record.PERSISTENT if name.endswith("_init") else Record.REQUEST
            self.put_handle(kind, FIRST_REQUEST_HANDLE + arguments.request)
        elif call.source is not None:
            self.put(Record.GOT, *self.status(call.ended[None]))
            if name in ("MPI_Mprobe", "MPI_Improbe"):
                self.put_handle(Record.REQUEST, MESSAGE_HANDLE)
        elif arguments.made:
            self.communicator(name, arguments.made)
        elif name in ("MPI_Win_allocate", "MPI_File_open"):
            self.put_handle(Record.OPENED, FIRST_RESOURCE_HANDLE + arguments.resource.variable)
            if name == "MPI_File_open":
                self.put(Record.NAME, f"file-{arguments.resource.variable}-{arguments.comm.members[0]}")

    def status(self, operation):
        if not operation.receive:
            return NOBODY, 0
        message = operation.receive.message
        return self.peer(operation.receive.comm, message.sender), message.tag

    def communicator(self, name, made):
        kind = Record.DUPLICATE if name == "MPI_Comm_dup" else Record.COMMUNICATOR
        self.put(kind, self.communicators.add(made), self.communicators[made.parent])
        if kind == Record.COMMUNICATOR:
            for member in self.members(made):
                self.put(Record.MEMBERS, 0, member, 1, 1)


def _data(name, call):
    """The bytes that a member gives and takes. Its own share counts, and a buffer that all get counts once."""
    arguments, size = call.arguments, call.arguments.size
    gives, takes = len(arguments.gives), len(arguments.takes)
    if name == "MPI_Bcast":
        return (size, 0) if call.rank == arguments.root else (0, size)
    if name in ("MPI_Allreduce", "MPI_Scan"):
        return size, size
    if name in ("MPI_Reduce", "MPI_Exscan"):
        return size, size * min(takes, 1)
    if name.startswith("MPI_Allgather"):
        return size * min(gives, 1), size * takes
    return size * gives, size * takes
