"""A program while it is being written."""

import itertools
from dataclasses import replace

from .program import Arguments, Communicator, Function, Resource, Statement

LEAST_WORK, MOST_WORK = 500, 200_000


class Draft:
    """A variable is a list of communicators, since after a split it names another one on each side."""

    def __init__(self, chance, ranks):
        self.chance = chance
        self.world = [Communicator(0, tuple(range(ranks)), is_like_world=True)]
        self.set_up, self.tear_down = Function("set_up"), Function("tear_down")
        # The one that statements are added to.
        self.function = self.set_up
        self.numbers = itertools.count(1)
        self.request_count = 0

    def add(self, name, arguments, *, into=None, spins=False, at_once=False):
        is_at_once = at_once or self.chance.random() < 0.3
        work = LEAST_WORK if is_at_once else self.chance.randrange(MOST_WORK // 10, MOST_WORK)
        if arguments:
            (into or self.function).statements.append(Statement(name, arguments, work, spins))

    def add_for_all(self, name, comms, **options):
        self.add(name, {rank: Arguments(comm) for comm in comms for rank in comm.members}, **options)

    def add_on(self, name, resources, *, size=0, **options):
        """Adds a collective call on windows or files."""
        arguments = {rank: Arguments(own.comm, own, size=size) for own in resources for rank in own.comm.members}
        self.add(name, arguments, **options)

    def new_requests(self, count):
        self.request_count += count
        return range(self.request_count - count, self.request_count)

    def shuffled(self, items):
        return self.chance.sample(list(items), len(items))

    def some(self, items, least=1):
        return self.chance.sample(list(items), self.chance.randint(min(least, len(items)), len(items)))

    def duplicate(self, parents, into=None):
        variable = next(self.numbers)
        made = [replace(parent, variable=variable, parent=parent) for parent in parents]
        return self._create("MPI_Comm_dup", made, into)

    def split(self, parents, into=None):
        variable, made = next(self.numbers), []
        for parent in parents:
            members = self.shuffled(parent.members)
            colours = self.chance.randint(1, min(3, max(1, len(members) // 2)))
            made += [Communicator(variable, tuple(members[colour::colours]), parent) for colour in range(colours)]
        return self._create("MPI_Comm_split", made, into)

    def graph(self, parents):
        variable, made = next(self.numbers), []
        for parent in parents:
            pairs = list(itertools.permutations(parent.members, 2))
            edges = self.chance.sample(pairs, self.chance.randint(1, min(len(pairs), 2 * len(parent.members))))
            made.append(replace(parent, variable=variable, parent=parent, edges=tuple(edges)))
        return self._create("MPI_Dist_graph_create_adjacent", made, self.set_up)

    def _create(self, name, made, into):
        self.add(name, {rank: Arguments(comm.parent, made=comm) for comm in made for rank in comm.members}, into=into)
        return made

    def open(self, opening, closing, comms):
        variable = next(self.numbers)
        resources = [Resource(variable, comm) for comm in comms]
        self.add_on(opening, resources, into=self.set_up)
        self.add_on(closing, resources, into=self.tear_down)
        return resources
