"""Writes a program as C, with each statement on the line that the simulator gives it."""

from .program import ANY, LARGE, PROBED, SOURCE_FILE, all_statements, blocking_name

PRELUDE = """\
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

static int rank, provided;
static __thread int step, flag, chosen;
static __thread MPI_Status status;
static __thread MPI_Message message;
static pthread_t thread;
static MPI_Comm comm[VARIABLES];
static MPI_Win window[VARIABLES];
static MPI_File file[VARIABLES];
static MPI_Request request[REQUESTS];
static char sent[LINES][ROOM], received[LINES][ROOM], attached[ROOM + MPI_BSEND_OVERHEAD], name[32];
static void *memory;
static void *helper(void *unused);

/* It sleeps, so that ranks that share a core do not slow each other. */
static void work(long time) { nanosleep(&(struct timespec){time / 1000000000, time % 1000000000}, NULL); }

static MPI_Group group_of(MPI_Win window, int size, const int *members) {
  MPI_Group whole, group;
  MPI_Win_get_group(window, &whole);
  MPI_Group_incl(whole, size, members, &group);
  return group;
}

static const char *file_name(int variable, int first_member) {
  snprintf(name, sizeof name, "file-%d-%d", variable, first_member);
  return name;
}
"""

# The arguments of each call, but for the request of a non-blocking one. Each name is a method of `Parameters`.
SEND, RECEIVE = "{sent}, {size}, MPI_BYTE, {to}, {tag}, {comm}", "{received}, ROOM, MPI_BYTE, {source}, {tag}, {comm}"
BLOCKS = "{sent}, {size}, MPI_BYTE, {received}, {size}, MPI_BYTE"
REDUCTION = "{sent}, {received}, {size}, MPI_BYTE, MPI_BOR"
GIVEN, TAKEN = "{sent}, {given}, MPI_BYTE", "{received}, {taken}, MPI_BYTE"
OWN_BLOCK = "{sent}, {own_given}, MPI_BYTE"
ACCESS = "{size}, MPI_BYTE, {to}, rank * {size}, {size}, MPI_BYTE"
GRAPH = "{sources}, MPI_UNWEIGHTED, {targets}, MPI_UNWEIGHTED"
CALLS = {
    "Init": "NULL, NULL",
    "Init_thread": "NULL, NULL, MPI_THREAD_MULTIPLE, &provided",
    "Finalize": "",
    **dict.fromkeys(["Send", "Ssend", "Bsend", "Send_init"], SEND),
    **dict.fromkeys(["Recv", "Recv_init"], RECEIVE + "{status}"),
    "Sendrecv": "{sent}, {size}, MPI_BYTE, {to}, {tag}, " + RECEIVE + "{status}",
    "Probe": "{source}, {tag}, {comm}, {flag}&status",
    "Mprobe": "{source}, {tag}, {comm}, {flag}&message, &status",
    "Mrecv": "{received}, ROOM, MPI_BYTE, &message, &status",
    "Buffer_detach": "&memory, &chosen",
    **dict.fromkeys(["Start", "Request_free"], "{first_request}"),
    "Startall": "{requests}",
    **dict.fromkeys(["Wait", "Test"], "{first_request}, {flag}&status"),
    **dict.fromkeys(["Waitall", "Testall"], "{requests}, {flag}MPI_STATUSES_IGNORE"),
    "Waitany": "{requests}, &chosen, &status",
    "Barrier": "{comm}",
    "Bcast": "{received}, {size}, MPI_BYTE, {root}, {comm}",
    "Reduce": REDUCTION + ", {root}, {comm}",
    **dict.fromkeys(["Allreduce", "Scan", "Exscan"], REDUCTION + ", {comm}"),
    **dict.fromkeys(["Gather", "Scatter"], BLOCKS + ", {root}, {comm}"),
    **dict.fromkeys(["Allgather", "Alltoall", "Neighbor_allgather"], BLOCKS + ", {comm}"),
    "Gatherv": OWN_BLOCK + ", " + TAKEN + ", {root}, {comm}",
    "Scatterv": GIVEN + ", {received}, {own_taken}, MPI_BYTE, {root}, {comm}",
    "Allgatherv": OWN_BLOCK + ", " + TAKEN + ", {comm}",
    **dict.fromkeys(["Alltoallv", "Neighbor_alltoallv"], GIVEN + ", " + TAKEN + ", {comm}"),
    "Comm_dup": "{comm}, {made}",
    "Comm_split": "{comm}, {colour_and_key}, {made}",
    "Dist_graph_create_adjacent": "{comm}, " + GRAPH + ", MPI_INFO_NULL, 0, {made}",
    "File_open": "{comm}, {file_name}, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &{file}",
    "File_write_at_all": "{file}, rank * {size}, {sent}, {size}, MPI_BYTE, &status",
    "File_set_size": "{file}, 4096",
    "File_sync": "{file}",
    "File_close": "&{file}",
    "Win_allocate": "4096, 1, MPI_INFO_NULL, {comm}, &memory, &{window}",
    "Win_free": "&{window}",
    "Win_fence": "0, {window}",
    **dict.fromkeys(["Win_post", "Win_start"], "{group}, 0, {window}"),
    **dict.fromkeys(["Win_complete", "Win_wait"], "{window}"),
    "Win_lock": "{lock}, {to}, 0, {window}",
    **dict.fromkeys(["Win_flush", "Win_unlock"], "{to}, {window}"),
    "Put": "{sent}, " + ACCESS + ", {window}",
    "Get": "{received}, " + ACCESS + ", {window}",
    "Accumulate": "{sent}, " + ACCESS + ", MPI_BOR, {window}",
}
THREAD_CALLS = {"pthread_create": "&thread, NULL, helper, NULL", "pthread_join": "thread, NULL"}


def c_source(program):
    statements = all_statements(program.routines)
    everyone = [arguments for statement in statements for arguments in statement.arguments.values()]
    variables = [own.variable for arguments in everyone for own in (arguments.made, arguments.resource) if own]
    sizes = {
        "VARIABLES": max(variables, default=0) + 1,
        "REQUESTS": max(arguments.requests.stop for arguments in everyone) + 1,
        "LINES": len(statements) + 1,
        "ROOM": LARGE * program.ranks,
    }
    lines = [*(f"#define {name} {size}" for name, size in sizes.items()), PRELUDE]
    arrays = {}
    functions = [_function(own, program, arrays) for routine in program.routines for own in routine.functions()]
    lines += [f"static const int {name}{declaration};" for declaration, name in arrays.items()]
    return "\n".join([*lines, *functions, *(_routine(own, program.steps) for own in program.routines), ""])


def _at(line, text):
    return f'#line {line} "{SOURCE_FILE}"\n  {text}'


def _routine(routine, steps):
    def calls(functions):
        return [_at(function.called_at, f"{function.name}();") for function in functions]

    head = ["static void *helper(void *unused) {"]
    if routine.name == "main":
        head = ["int main(void) {", "  comm[0] = MPI_COMM_WORLD;"]
        head.append("  for (int i = 0; i < REQUESTS; i++) request[i] = MPI_REQUEST_NULL;")
    loop = [f"  for (step = 0; step < {steps}; step++) {{", *calls(routine.loop), "  }"]
    return "\n".join([*head, *calls(routine.opening), *loop, *calls(routine.closing), "  return 0;", "}"])


def _function(function, program, arrays):
    lines = [_at(own.line, _statement(own, program, arrays)) for own in function.statements]
    return "\n".join([f"static void {function.name}(void) {{", *lines, "}"])


def _statement(statement, program, arrays):
    name, delay = statement.name, program.delay
    parameters = Parameters(statement, program.ranks, arrays)
    template = THREAD_CALLS.get(name) or CALLS[blocking_name(name).removeprefix("MPI_")]
    request = "" if parameters.any.request is None else f", &request[{parameters.any.request}]"
    call = f"{name}({template.format_map(parameters)}{request});"
    if name.startswith("MPI_Init"):
        return f"{call} MPI_Comm_rank(MPI_COMM_WORLD, &rank);"
    if statement.spins:
        call = f"do {call} while (!flag);"
    if name == "MPI_Bsend":
        call = f"MPI_Buffer_attach(attached, sizeof attached); {call}"
    work = str(statement.work)
    if statement is delay.statement:
        work += (
            f" + (rank == {delay.rank} && step >= {delay.steps.start} && step < {delay.steps.stop}) * {delay.length}L"
        )
    return f"if ({parameters.each(lambda _: 1)}) {{ work({work}); {call} }}"


def _braces(values):
    return "{" + ", ".join(map(str, values)) + "}"


class Parameters:
    """The C expressions for one statement. What differs between ranks is looked up in arrays."""

    def __init__(self, statement, ranks, arrays):
        self.statement, self.ranks, self.arrays = statement, ranks, arrays
        self.any = next(iter(statement.arguments.values()))

    def __getitem__(self, name):
        return getattr(self, name)()

    def array(self, declaration):
        return self.arrays.setdefault(declaration, f"array_{len(self.arrays)}") + "[rank]"

    def by_rank(self, value, absent):
        return [value(rank) if rank in self.statement.arguments else absent for rank in range(self.ranks)]

    def each(self, value):
        return self.array("[] = " + _braces(self.by_rank(value, 0)))

    def lists(self, values):
        return self.array(f"[][{self.ranks}] = " + _braces(_braces(own or [0]) for own in self.by_rank(values, [])))

    def of(self, rank):
        return self.statement.arguments[rank]

    def peer(self, field):
        return self.each(lambda rank: self.of(rank).comm.members.index(getattr(self.of(rank), field)))

    def counted_peers(self, peers):
        def local(rank):
            return [self.of(rank).comm.members.index(peer) for peer in peers(rank)]

        return f"{self.each(lambda rank: len(peers(rank)))}, {self.lists(local)}"

    def counts(self, field, neighbours):
        """The counts of a collective for each member or each neighbour, and their displacements."""

        def counts(rank):
            own = self.of(rank)
            peers = neighbours(own.comm, rank) if "eighbor" in self.statement.name else own.comm.members
            return [own.size * (peer in getattr(own, field)) for peer in peers]

        return f"{self.lists(counts)}, {self.lists(lambda _: [at * self.any.size for at in range(self.ranks)])}"

    def sent(self):
        return f"sent[{self.statement.line}]"

    def received(self):
        return f"received[{self.statement.line}]"

    def size(self):
        return self.any.size

    def comm(self):
        return f"comm[{self.any.comm.variable}]"

    def made(self):
        return f"&comm[{self.any.made.variable}]"

    def window(self):
        return f"window[{self.any.resource.variable}]"

    def file(self):
        return f"file[{self.any.resource.variable}]"

    def file_name(self):
        return f"file_name({self.any.resource.variable}, {self.each(lambda rank: self.of(rank).comm.members[0])})"

    def to(self):
        return self.peer("to")

    def root(self):
        return self.peer("root")

    def source(self):
        return {ANY: "MPI_ANY_SOURCE", PROBED: "status.MPI_SOURCE"}.get(self.any.source) or self.peer("source")

    def tag(self):
        return "MPI_ANY_TAG" if self.any.tag == ANY else f"{self.any.tag}{' + step' * self.any.tag_counts_steps}"

    def status(self):
        return ", &status" if self.any.request is None else ""

    def flag(self):
        return "&flag, " if self.statement.spins or self.statement.name == "MPI_Test" else ""

    def first_request(self):
        return f"&request[{self.any.requests[0]}]"

    def requests(self):
        return f"{len(self.any.requests)}, {self.first_request()}"

    def given(self):
        return self.counts("gives", _targets)

    def taken(self):
        return self.counts("takes", _sources)

    def own_given(self):
        return self.each(lambda rank: self.any.size * bool(self.of(rank).gives))

    def own_taken(self):
        return self.each(lambda rank: self.any.size * bool(self.of(rank).takes))

    def colour_and_key(self):
        colour = self.each(lambda rank: self.of(rank).made.members[0])
        return f"{colour}, {self.each(lambda rank: self.of(rank).made.members.index(rank))}"

    def sources(self):
        return self.counted_peers(lambda rank: _sources(self.of(rank).made, rank))

    def targets(self):
        return self.counted_peers(lambda rank: _targets(self.of(rank).made, rank))

    def group(self):
        return f"group_of({self.window()}, {self.counted_peers(lambda rank: self.of(rank).group)})"

    def lock(self):
        return f"{self.each(lambda rank: int(self.of(rank).is_exclusive))} ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED"


def _sources(comm, rank):
    return [source for source, target in comm.edges if target == rank]


def _targets(comm, rank):
    return [target for source, target in comm.edges if source == rank]
