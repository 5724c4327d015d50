"""Makes a program from a seed."""

import itertools
import random

from . import phases
from .draft import MOST_WORK, Draft
from .program import SMALL, Arguments, Delay, Function, Habits, Program, Routine, all_statements

DONE_TAG = 99


def generate(seed, *, most_ranks=12, most_steps=4):
    chance = random.Random(seed)
    ranks, steps = chance.randint(2, most_ranks), chance.randint(2, most_steps)
    host_count = chance.randint(1, min(ranks, 4))
    draft = Draft(chance, ranks)
    reveals_clocks = host_count > 1 and chance.random() < 0.7

    start, finish = Function("start"), Function("finish")
    has_helper = chance.random() < 0.2
    draft.add_for_all("MPI_Init_thread" if has_helper else "MPI_Init", draft.world, into=start)
    for function in [start, finish] if reveals_clocks else []:
        draft.add_for_all("MPI_Barrier", draft.world, into=function)
        draft.add_for_all("MPI_Barrier", draft.world, into=function, at_once=True)
    draft.add_for_all("MPI_Finalize", draft.world, into=finish)

    loop = _loop(draft, _variables(draft), phases.ALL, chance.randint(1, 5))
    routines = [Routine("main", [start, draft.set_up], loop, [draft.tear_down, finish])]
    if has_helper:
        routines.append(_helper(draft, routines[0]))
    _number_lines(routines)

    hosts = draft.shuffled([rank % host_count for rank in range(ranks)])
    return Program(seed, hosts, steps, routines, _delay(chance, routines, steps), _habits(chance), reveals_clocks)


def _variables(draft):
    variables = [draft.world]
    for _ in range(draft.chance.randrange(4)):
        make = draft.chance.choice([draft.split, draft.split, draft.duplicate])
        variables.append(make(draft.chance.choice(variables)))
    return variables


def _loop(draft, variables, choices, length):
    functions = []
    for phase in draft.chance.choices(choices, k=length):
        draft.function = Function(f"{phase.__name__}_{next(draft.numbers)}")
        phase(draft, draft.some(draft.chance.choice(variables)))
        functions.append(draft.function)
    return functions


def _helper(draft, main):
    """A second thread. It tells the first of its end by a message, since no recording shows a wait in pthread_join."""
    [comm] = comms = draft.duplicate(draft.world, into=draft.set_up)
    loop = _loop(draft, [comms], phases.FOR_ANY_THREAD, draft.chance.randint(1, 2))
    greet, report, fork, join = (Function(name) for name in ["greet", "report", "fork_helper", "join_helper"])
    draft.add_for_all("MPI_Barrier", comms, into=greet)
    draft.add("MPI_Send", {own: Arguments(comm, to=own, tag=DONE_TAG, size=SMALL) for own in comm.members}, into=report)
    draft.add_for_all("pthread_create", comms, into=fork)
    draft.add("MPI_Recv", {own: Arguments(comm, source=own, tag=DONE_TAG) for own in comm.members}, into=join)
    draft.add_for_all("pthread_join", comms, into=join, at_once=True)
    main.opening.append(fork)
    main.closing.insert(0, join)
    return Routine("helper", [greet], loop, [report])


def _number_lines(routines):
    lines = itertools.count(1)
    functions = [function for routine in routines for function in routine.functions()]
    for function in functions:
        for statement in function.statements:
            statement.line = next(lines)
    for function in functions:
        function.called_at = next(lines)


def _delay(chance, routines, steps):
    """In all it is at least 20 times the longest other computation for each step."""
    in_loops = [own for routine in routines for function in routine.loop for own in function.statements]
    places = {own: ranks for own in in_loops if (ranks := _recorded_ranks(own, routines))}
    statement = chance.choice(list(places))
    step = chance.randrange(steps)
    delayed = chance.choice([range(steps), range(step, step + 1)])
    length = chance.randrange(20 * MOST_WORK, 60 * MOST_WORK) * steps // len(delayed)
    return Delay(chance.choice(places[statement]), statement, delayed, length)


def _recorded_ranks(statement, routines):
    """A poll of null requests leaves no record, so nobody could name its line."""
    if statement.name not in ("MPI_Test", "MPI_Testall"):
        return sorted(statement.arguments)
    made = {(rank, own.request) for other in all_statements(routines) for rank, own in other.arguments.items()}
    return sorted(rank for rank, own in statement.arguments.items() if any((rank, at) in made for at in own.requests))


def _habits(chance):
    return Habits(
        lock_blocks=chance.random() < 0.6,
        post_is_awaited_in=chance.choice(["start", "access", "complete"]),
        alltoallv_synchronises=chance.random() < 0.3,
        files_synchronise=chance.random() < 0.8,
    )
