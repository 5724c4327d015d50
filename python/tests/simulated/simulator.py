"""Runs a program in simulated time.

Each thread is a generator. It yields a time to sleep until, or a list of moments to sleep until one of them is known.
"""

import heapq
import itertools
import random
from dataclasses import dataclass, field

from .events import Call, Message, Moment, Operation
from .library import Library
from .program import ANY, PROBED, Routine

LATENCY_WITHIN_HOST, LATENCY_BETWEEN_HOSTS = 500, 2000
LEAST_OVERHEAD, MOST_OVERHEAD = 150, 400
POLL_TIME = 100
# The share by which a computation is longer or shorter than usual.
NOISE = 0.3

SENDS = {"MPI_Send", "MPI_Ssend", "MPI_Bsend", "MPI_Isend", "MPI_Issend"}
RECEIVES = {"MPI_Recv", "MPI_Irecv", "MPI_Probe", "MPI_Iprobe", "MPI_Mprobe", "MPI_Improbe"}
COMPLETIONS = {"MPI_Wait", "MPI_Waitall", "MPI_Waitany", "MPI_Test", "MPI_Testall"}
ONE_SIDED = {"MPI_Put", "MPI_Get", "MPI_Accumulate"} | {
    f"MPI_Win_{name}" for name in ["post", "start", "complete", "wait", "lock", "flush", "unlock"]
}


@dataclass(eq=False)
class Thread:
    rank: int
    number: int
    routine: Routine
    calls: list[Call] = field(default_factory=list)
    probed: Message | None = None
    ended: Moment = field(default_factory=Moment)


def simulate(program):
    """Returns the threads of all ranks, with their calls."""
    return Simulation(program).run()


class Simulation:
    def __init__(self, program):
        self.program, self.chance = program, random.Random(program.seed)
        self.library = Library(program.habits, self.announce)
        self.now, self.agenda, self.order = 0, [], itertools.count()
        self.threads = {}
        # By rank and place.
        self.requests, self.persistent = {}, {}

    def run(self):
        for rank in range(self.program.ranks):
            self.spawn(rank, 0)
        while self.agenda:
            self.now, _, steps = heapq.heappop(self.agenda)
            until = next(steps, None)
            if isinstance(until, int):
                self.schedule(until, steps)
            elif until:
                # One list for all these moments, so that only the first wakes the thread.
                sleeper = [steps]
                for moment in until:
                    moment.sleepers.append(sleeper)
        threads = list(self.threads.values())
        assert all(thread.ended.time for thread in threads), f"program {self.program.seed} deadlocks"
        self.library.finish()
        for thread in threads:
            for call in thread.calls:
                _end_before_bystanders(call)
        return threads

    def schedule(self, time, steps):
        heapq.heappush(self.agenda, (time, next(self.order), steps))

    def announce(self, moment, time, rank):
        moment.time, moment.rank = time, rank
        for sleeper in moment.sleepers:
            if sleeper:
                self.schedule(self.now, sleeper.pop())

    def spawn(self, rank, number):
        thread = self.threads[rank, number] = Thread(rank, number, self.program.routines[number])
        self.schedule(self.now, self.run_thread(thread))

    def run_thread(self, thread):
        routine = thread.routine
        parts = [(None, routine.opening), *enumerate([routine.loop] * self.program.steps), (None, routine.closing)]
        for step, functions in parts:
            for function in functions:
                for statement in function.statements:
                    if thread.rank in statement.arguments:
                        yield self.now + self.work(thread.rank, statement, step)
                        yield from self.execute(thread, function, statement, step)
        self.announce(thread.ended, self.now, thread.rank)

    def work(self, rank, statement, step):
        delay = self.program.delay
        is_delayed = statement is delay.statement and rank == delay.rank and step in delay.steps
        return round(statement.work * self.chance.uniform(1 - NOISE, 1 + NOISE)) + is_delayed * delay.length

    def execute(self, thread, function, statement, step):
        if statement.name == "pthread_create":
            self.spawn(thread.rank, 1)
            return
        if statement.name == "pthread_join":
            yield from _until_known(self.threads[thread.rank, 1].ended)
            return
        arguments = statement.arguments[thread.rank]
        tag = arguments.tag + (step if arguments.tag_counts_steps else 0)
        source = thread.probed.sender if arguments.source == PROBED else arguments.source
        call = Call(thread.rank, function, statement, arguments, tag, source, self.now)
        thread.calls.append(call)
        if call.name in COMPLETIONS:
            yield from self.choose_requests(call)
        else:
            self.begin(thread, call)
        yield from self.block(call)
        for receive in (own.receive for own in call.ended.values() if own.receive):
            thread.probed = receive.message
            receive.message.received = call.end
            if receive.removes and ANY in (receive.source, receive.tag):
                receive.message.revealed = call.end

    def begin(self, thread, call):
        name, rank, arguments = call.name, call.rank, call.arguments
        if name in ("MPI_Send_init", "MPI_Recv_init"):
            self.persistent[rank, arguments.request] = call
        elif name in ("MPI_Start", "MPI_Startall"):
            for request in arguments.requests:
                made = self.persistent[rank, request]
                self.requests[rank, request] = self.operation(made.name.removesuffix("_init"), made)
        elif name == "MPI_Request_free":
            del self.persistent[rank, arguments.requests[0]]
        elif name == "MPI_Mrecv":
            self.announce(thread.probed.accepted, self.now, rank)
        elif name == "MPI_Sendrecv":
            send, receive = self.operation("MPI_Send", call), self.operation("MPI_Recv", call)
            call.ended[None] = Operation(send.needs + receive.needs, receive.receive, send.message)
        elif arguments.request is None:
            call.ended[None] = self.operation(name, call)
        else:
            self.requests[rank, arguments.request] = self.operation(name, call)

    def operation(self, name, call):
        library, rank, arguments = self.library, call.rank, call.arguments
        if name in SENDS:
            return library.send(name, rank, arguments, call.tag, self.now)
        if name in RECEIVES:
            return library.receive(name, rank, arguments.comm, call.source, call.tag, self.now)
        if name in ONE_SIDED:
            return library.one_sided(name, rank, arguments, self.now)
        if name == "MPI_Buffer_detach":
            return library.detach(rank)
        return library.collective(name, rank, arguments, self.now)

    def choose_requests(self, call):
        """Moves the requests that a wait or a test will end into the call."""
        places = [place for place in call.arguments.requests if (call.rank, place) in self.requests]
        active = {place: self.requests[call.rank, place] for place in places}
        if call.name == "MPI_Waitany" and active:
            while all(unknown := [_unknown(operation.needs) for operation in active.values()]):
                yield list(itertools.chain(*unknown))
            known = [place for place in places if not _unknown(active[place].needs)]
            places = [min(known, key=lambda place: self.ready(call, active[place].needs))]
        elif call.name == "MPI_Test" and not call.statement.spins and active:
            [operation] = active.values()
            if _unknown(operation.needs) or self.ready(call, operation.needs) > call.start:
                places, call.has_succeeded, call.failed_polls = [], False, 1
        call.ended = {place: self.requests.pop((call.rank, place)) for place in places}

    def block(self, call):
        needs = call.needs()
        for moment in _unknown(needs):
            yield from _until_known(moment)
        ready = self.ready(call, needs)
        if call.statement.spins:
            call.failed_polls = (ready - call.start + POLL_TIME - 1) // POLL_TIME
        call.end = ready + self.chance.randint(LEAST_OVERHEAD, MOST_OVERHEAD)
        yield call.end

    def ready(self, call, needs):
        """When word of the last partner has arrived."""
        hosts, ready = self.program.hosts, call.start
        for moment in (need.moment for need in needs if need.binds):
            is_near = hosts[moment.rank] == hosts[call.rank]
            ready = max(ready, moment.time + (LATENCY_WITHIN_HOST if is_near else LATENCY_BETWEEN_HOSTS))
        return ready


def _unknown(needs):
    return [need.moment for need in needs if need.binds and need.moment.time is None]


def _until_known(moment):
    if moment.time is None:
        yield [moment]


def _end_before_bystanders(call):
    """Lets a call return a little sooner, if a partner that it did not need would start in its last microseconds.

    An eager send during which the receive happens to start leaves the same recording as a send that blocked for it.
    No reader could tell which is true, so the simulated library never does the former.
    """
    needs = call.needs()
    unblocked = max([call.start, *(need.moment.time for need in needs if need.binds)])
    for need in needs:
        if unblocked < need.moment.time <= call.end:
            call.end = need.moment.time - 1
