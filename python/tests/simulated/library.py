"""What MPI's calls do: whom they match, and whose start they cannot end without."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from .events import Message, Moment, Need, Operation, Receive
from .program import ANY, LARGE, blocking_name

FROM_ROOT = {"MPI_Bcast", "MPI_Scatter", "MPI_Scatterv"}
TO_ROOT = {"MPI_Reduce", "MPI_Gather", "MPI_Gatherv"}
AMONG_ALL = {"MPI_Allreduce", "MPI_Allgather", "MPI_Allgatherv", "MPI_Alltoall", "MPI_Alltoallv"}
SYNCHRONISING = {
    "MPI_Init": None,
    "MPI_Init_thread": None,
    "MPI_Barrier": "wait_at_barrier",
    "MPI_Finalize": "wait_at_finalize",
    **dict.fromkeys(["MPI_Comm_dup", "MPI_Comm_split", "MPI_Dist_graph_create_adjacent"], "wait_at_new_communicator"),
    **dict.fromkeys(["MPI_Win_allocate", "MPI_Win_fence", "MPI_Win_free"], "wait_at_window"),
    **dict.fromkeys(["MPI_File_open", "MPI_File_close"], "wait_at_file"),
}


@dataclass
class Mailbox:
    messages: list[Message] = field(default_factory=list)
    receives: list[Receive] = field(default_factory=list)


@dataclass
class Lock:
    is_exclusive: bool
    released: Moment = field(default_factory=Moment)
    is_requested: bool = False


class Library:
    """Its methods are called in the order of time, when their call starts."""

    def __init__(self, habits, announce):
        self.habits = habits
        # Gives a moment its time and rank, and wakes those that are blocked for it.
        self.announce = announce
        self.mailboxes = defaultdict(Mailbox)
        self.buffered = defaultdict(list)
        self.moments = defaultdict(Moment)
        self.turns = Counter()
        self.awaited_posts = {}
        self.held = {}
        self.lock_queues = defaultdict(list)
        # Each call of a lock epoch, with its lock and that lock's queue.
        self.within_locks = []

    def send(self, name, rank, arguments, tag, now):
        message, mailbox = Message(rank, tag, arguments.size, now), self.mailboxes[arguments.comm, arguments.to]
        mailbox.messages.append(message)
        self._match(mailbox, arguments.to)
        blocks = arguments.size >= LARGE or name in ("MPI_Ssend", "MPI_Issend")
        operation = Operation([Need("late_receiver", message.accepted, blocks)], message=message)
        if name == "MPI_Bsend":
            self.buffered[rank].append(operation)
            return Operation()
        return operation

    def detach(self, rank):
        [operation] = self.buffered.pop(rank)
        return operation

    def receive(self, name, rank, comm, source, tag, now):
        only_looks = name in ("MPI_Probe", "MPI_Iprobe")
        receive = Receive(comm, source, tag, now, removes=not only_looks, accepts="probe" not in name.lower())
        self.mailboxes[comm, rank].receives.append(receive)
        self._match(self.mailboxes[comm, rank], rank)
        return Operation([Need("late_sender", receive.sent)], receive)

    def _match(self, mailbox, rank):
        for receive in list(mailbox.receives):
            fits = (own for own in mailbox.messages if receive.source in (ANY, own.sender))
            message = next((own for own in fits if receive.tag in (ANY, own.tag)), None)
            if not message:
                continue
            receive.message = message
            mailbox.receives.remove(receive)
            self.announce(receive.sent, message.sent, message.sender)
            if receive.removes:
                mailbox.messages.remove(message)
            if receive.accepts:
                self.announce(message.accepted, receive.posted, rank)

    def collective(self, name, rank, arguments, now):
        scope = arguments.resource or arguments.comm
        turn = self._next_turn(scope, rank)
        self.announce(self.moments[scope, turn, rank], now, rank)
        pattern, candidates, needed = self._partners(name, rank, arguments)
        others = (other for other in candidates if other != rank)
        return Operation([Need(pattern, self.moments[scope, turn, other], other in needed) for other in others])

    def _partners(self, name, rank, arguments):
        """The pattern, the members that a library might wait for, and those that this one does."""
        members, takes = arguments.comm.members, arguments.takes
        name = blocking_name(name)
        if name in SYNCHRONISING:
            return SYNCHRONISING[name], members, members
        if name.startswith("MPI_File"):
            return "wait_at_file", members, members if self.habits.files_synchronise else ()
        if name in FROM_ROOT:
            return "late_broadcast", [arguments.root], takes
        if name in TO_ROOT:
            return "early_reduce", members if rank == arguments.root else (), takes
        if name in AMONG_ALL:
            synchronises = name == "MPI_Alltoallv" and self.habits.alltoallv_synchronises
            return "wait_at_nxn", members, members if synchronises else takes
        if name in ("MPI_Scan", "MPI_Exscan"):
            return "early_scan", takes, takes
        assert name.startswith("MPI_Neighbor"), name
        both = takes + arguments.gives
        return "wait_for_neighbour", both, both if arguments.size >= LARGE else takes

    def _next_turn(self, *key):
        self.turns[key] += 1
        return self.turns[key]

    def _handshake(self, kind, window, origin, target, side):
        """The n-th post for an origin belongs to its n-th start, and so for complete and wait."""
        return self.moments[kind, window, origin, target, self._next_turn(kind, window, origin, target, side)]

    def one_sided(self, name, rank, arguments, now):
        window = arguments.resource
        if name == "MPI_Win_post":
            for origin in arguments.group:
                self.announce(self._handshake("post", window, origin, rank, "target"), now, rank)
            return Operation()
        if name == "MPI_Win_wait":
            ends = (self._handshake("complete", window, origin, rank, "target") for origin in arguments.group)
            return Operation([Need("early_wait", end) for end in ends])
        if name == "MPI_Win_start":
            posts = {target: self._handshake("post", window, rank, target, "origin") for target in arguments.group}
            self.awaited_posts[window, rank] = posts
        if name == "MPI_Win_lock":
            self.held[window, rank] = Lock(arguments.is_exclusive)
        if (window, rank) in self.awaited_posts:
            return self._in_access_epoch(name, rank, arguments, now)
        if (window, rank) in self.held:
            return self._in_lock_epoch(name, rank, arguments, now)
        return Operation()

    def _in_access_epoch(self, name, rank, arguments, now):
        window, habit = arguments.resource, self.habits.post_is_awaited_in
        posts = self.awaited_posts[window, rank]
        if name == "MPI_Win_start":
            needed = posts if habit == "start" else []
        elif name == "MPI_Win_complete":
            needed = self.awaited_posts.pop((window, rank))
            for target in posts:
                self.announce(self._handshake("complete", window, rank, target, "origin"), now, rank)
        else:
            needed = [arguments.to] if habit == "access" else []
        return Operation([Need("late_post", post, target in needed) for target, post in posts.items()])

    def _in_lock_epoch(self, name, rank, arguments, now):
        """Locks are granted in the order of their requests. A lazy library asks only when it must."""
        lock, queue = self.held[arguments.resource, rank], self.lock_queues[arguments.resource, arguments.to]
        operation = Operation()
        if not lock.is_requested and (self.habits.lock_blocks or name in ("MPI_Win_flush", "MPI_Win_unlock")):
            operation.needs = [Need("wait_for_lock", other.released) for other in _rivals(lock, queue)]
            lock.is_requested = True
            queue.append(lock)
        if name == "MPI_Win_unlock":
            self.announce(self.held.pop((arguments.resource, rank)).released, now, rank)
        self.within_locks.append((operation, lock, queue))
        return operation

    def finish(self):
        """Only now are all the locks known that a call could have waited for."""
        for operation, lock, queue in self.within_locks:
            operation.needs += [Need("wait_for_lock", other.released, binds=False) for other in _rivals(lock, queue)]


def _rivals(lock, queue):
    return [other for other in queue if other is not lock and (lock.is_exclusive or other.is_exclusive)]
