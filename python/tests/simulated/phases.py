"""The parts that a step is made of. Each adds statements for some disjoint communicators.

A phase ends all that it begins, and cannot deadlock even if every send blocks. So phases may follow in any order.
"""

import itertools
from dataclasses import dataclass, replace

from .program import ANY, LARGE, PROBED, SMALL, Arguments, Communicator, immediate_name

FIRST_WILDCARD_TAG, TAGS_PER_PHASE = 100, 16
SENDS = ["MPI_Send", "MPI_Send", "MPI_Ssend", "MPI_Isend", "MPI_Issend"]
RECEIVES = ["MPI_Recv", "MPI_Recv", "MPI_Irecv", "MPI_Probe", "MPI_Iprobe", "MPI_Mprobe", "MPI_Improbe"]
ACCESSES = ["MPI_Put", "MPI_Get", "MPI_Accumulate"]
TO_ALL = ["MPI_Allreduce", "MPI_Allgather", "MPI_Alltoall", "MPI_Allgatherv", "MPI_Alltoallv"]
FROM_ROOT = ["MPI_Bcast", "MPI_Scatter", "MPI_Scatterv"]
TO_ROOT = ["MPI_Reduce", "MPI_Gather", "MPI_Gatherv"]


@dataclass
class Edge:
    comm: Communicator
    sender: int
    receiver: int


def pairs(draft, comms):
    _transfer(draft, _disjoint_edges(draft, comms), draft.chance.choice(SENDS))


def pipeline(draft, comms):
    edges = [Edge(comm, *pair) for comm in comms for pair in itertools.pairwise(draft.some(comm.members, 2))]
    _transfer(draft, edges, draft.chance.choice(SENDS))


def buffered(draft, comms):
    edges = _disjoint_edges(draft, comms)
    _transfer(draft, edges, "MPI_Bsend")
    draft.add("MPI_Buffer_detach", {edge.sender: Arguments() for edge in edges})


def ring(draft, comms):
    edges, size = _ring_edges(draft, comms), _size(draft)
    left = {edge.receiver: edge.sender for edge in edges}
    arguments = {own.sender: Arguments(own.comm, to=own.receiver, source=left[own.sender], size=size) for own in edges}
    draft.add("MPI_Sendrecv", arguments)


def halo(draft, comms):
    rings = [_ring_edges(draft, comms) for _ in range(draft.chance.randint(1, 3))]
    requests = draft.new_requests(2 * len(rings) + 1)
    send = draft.chance.choice(SENDS)
    for edges, request in zip(rings, requests, strict=False):
        draft.add("MPI_Irecv", _receivers(edges, request=request))
    for edges, request in zip(rings, requests[len(rings) :], strict=False):
        draft.add(send, _senders(edges, size=_size(draft), request=request if "_I" in send else None))
    if draft.chance.random() < 0.25:
        draft.add("MPI_Iallreduce", _flow(draft, "MPI_Allreduce", comms, SMALL, requests[-1]))
    _complete(draft, _members(comms), requests)


def persistent(draft, comms):
    edges, requests = _ring_edges(draft, comms), draft.new_requests(2)
    ranks = [edge.sender for edge in edges]
    draft.add("MPI_Recv_init", _receivers(edges, request=requests[0]), into=draft.set_up)
    draft.add("MPI_Send_init", _senders(edges, size=_size(draft), request=requests[1]), into=draft.set_up)
    if draft.chance.random() < 0.5:
        draft.add("MPI_Startall", _given(ranks, requests))
    else:
        _add_for_each_request(draft, "MPI_Start", ranks, requests)
    _complete(draft, ranks, requests)
    _add_for_each_request(draft, "MPI_Request_free", ranks, requests, into=draft.tear_down)


def reversed_tags(draft, comms):
    edges, requests = _disjoint_edges(draft, comms), draft.new_requests(2)
    for tag, request in enumerate(requests):
        draft.add("MPI_Isend", _senders(edges, tag=tag, size=_size(draft), request=request))
    for tag in [1, 0]:
        draft.add("MPI_Recv", _receivers(edges, tag=tag))
    _complete(draft, [edge.sender for edge in edges], requests)


def wildcards(draft, comms):
    tag = {"tag": FIRST_WILDCARD_TAG + TAGS_PER_PHASE * next(draft.numbers), "tag_counts_steps": True}
    stars = []
    for comm in comms:
        master, *workers = draft.some(comm.members, 2)
        stars.append([Edge(comm, worker, master) for worker in workers])
    _send(draft, draft.chance.choice(SENDS), _senders(itertools.chain(*stars), size=_size(draft), **tag))
    receive = draft.chance.choice(RECEIVES)
    for turn in itertools.zip_longest(*stars):
        _receive(draft, receive, {edge.receiver: Arguments(edge.comm, source=ANY, **tag) for edge in turn if edge})


def barrier(draft, comms):
    _collective(draft, "MPI_Barrier", comms, 0)


def to_all(draft, comms):
    _collective(draft, draft.chance.choice(TO_ALL), comms, SMALL)


def rooted(draft, comms):
    _collective(draft, draft.chance.choice(FROM_ROOT + TO_ROOT), comms, SMALL)


def empty_reduction(draft, comms):
    _collective(draft, "MPI_Allreduce", comms, 0)


def scan(draft, comms):
    # The order of its members matters, and must stay when the world is numbered otherwise.
    ordered = draft.split(comms, into=draft.set_up)
    _collective(draft, draft.chance.choice(["MPI_Scan", "MPI_Exscan"]), ordered, SMALL)


def neighbours(draft, comms):
    name = draft.chance.choice(["MPI_Neighbor_allgather", "MPI_Neighbor_alltoallv"])
    _collective(draft, name, draft.graph(comms), _size(draft))


def new_communicator(draft, comms):
    made = draft.chance.choice([draft.duplicate, draft.split])(comms)
    draft.chance.choice([pairs, to_all])(draft, made)


def checkpoint(draft, comms):
    files = draft.open("MPI_File_open", "MPI_File_close", comms)
    draft.add_on("MPI_File_write_at_all", files, size=SMALL)
    if draft.chance.random() < 0.5:
        draft.add_on(draft.chance.choice(["MPI_File_sync", "MPI_File_set_size"]), files)


def fences(draft, comms):
    windows = _windows(draft, comms)
    draft.add_on("MPI_Win_fence", windows)
    for name in draft.some(ACCESSES):
        _access(draft, name, windows, _ring_edges(draft, comms))
    draft.add_on("MPI_Win_fence", windows)


def exposure(draft, comms):
    windows = _windows(draft, comms)
    rings = [_ring_edges(draft, comms) for _ in range(draft.chance.randint(1, 2))]
    origins, targets = {}, {}
    for window in windows:
        edges = {(edge.sender, edge.receiver) for edges in rings for edge in edges if edge.comm is window.comm}
        for rank in {origin for origin, _ in edges}:
            origins[rank] = Arguments(window.comm, window, group=tuple(sorted(b for a, b in edges if a == rank)))
            targets[rank] = Arguments(window.comm, window, group=tuple(sorted(a for a, b in edges if b == rank)))
    draft.add("MPI_Win_post", targets)
    draft.add("MPI_Win_start", origins)
    for edges in rings:
        _access(draft, draft.chance.choice(ACCESSES), windows, edges)
    draft.add("MPI_Win_complete", origins)
    draft.add("MPI_Win_wait", targets)


def locks(draft, comms):
    arguments = {}
    for window in _windows(draft, comms):
        targets = draft.some(window.comm.members)[:2]
        for rank in draft.some(window.comm.members, 2):
            target, is_exclusive = draft.chance.choice(targets), draft.chance.random() < 0.6
            arguments[rank] = Arguments(window.comm, window, to=target, size=SMALL, is_exclusive=is_exclusive)
    flush = ["MPI_Win_flush"] if draft.chance.random() < 0.7 else []
    for name in ["MPI_Win_lock", draft.chance.choice(ACCESSES), *flush, "MPI_Win_unlock"]:
        draft.add(name, arguments)


FOR_ANY_THREAD = [pairs, pipeline, ring, halo, persistent, reversed_tags, wildcards, barrier, to_all, rooted]
ALL = [
    *FOR_ANY_THREAD,
    *[buffered, rooted, empty_reduction, scan, neighbours, new_communicator, checkpoint, fences, exposure, locks],
]


def _size(draft):
    return draft.chance.choice([SMALL, LARGE])


def _members(comms):
    return [rank for comm in comms for rank in comm.members]


def _disjoint_edges(draft, comms):
    orders = {comm: draft.some(comm.members, 2) for comm in comms}
    return [Edge(comm, *pair) for comm, order in orders.items() for pair in zip(order[::2], order[1::2], strict=False)]


def _ring_edges(draft, comms):
    orders = {comm: draft.some(comm.members, 2) for comm in comms}
    return [Edge(comm, order[at - 1], rank) for comm, order in orders.items() for at, rank in enumerate(order)]


def _senders(edges, **more):
    return {edge.sender: Arguments(edge.comm, to=edge.receiver, **more) for edge in edges}


def _receivers(edges, **more):
    return {edge.receiver: Arguments(edge.comm, source=edge.sender, **more) for edge in edges}


def _given(ranks, requests):
    return {rank: Arguments(requests=requests) for rank in ranks}


def _changed(arguments, **changes):
    return {rank: replace(own, **changes) for rank, own in arguments.items()}


def _add_for_each_request(draft, name, ranks, requests, **options):
    for request in requests:
        draft.add(name, _given(ranks, range(request, request + 1)), **options)


def _transfer(draft, edges, send):
    """Receives come first, so that edges may form chains."""
    tag = draft.chance.randrange(2)
    _receive(draft, draft.chance.choice(RECEIVES), _receivers(edges, tag=draft.chance.choice([tag, tag, ANY])))
    _send(draft, send, _senders(edges, tag=tag, size=_size(draft)))


def _send(draft, name, arguments):
    if name in ("MPI_Isend", "MPI_Issend"):
        _add_and_complete(draft, name, arguments)
    else:
        draft.add(name, arguments)


def _receive(draft, name, arguments):
    if name == "MPI_Irecv":
        _add_and_complete(draft, name, arguments)
        return
    draft.add(name, arguments, spins=name in ("MPI_Iprobe", "MPI_Improbe"))
    if name in ("MPI_Probe", "MPI_Iprobe"):
        draft.add("MPI_Recv", _changed(arguments, source=PROBED))
    elif name in ("MPI_Mprobe", "MPI_Improbe"):
        draft.add("MPI_Mrecv", {rank: Arguments() for rank in arguments})


def _add_and_complete(draft, name, arguments):
    requests = draft.new_requests(1)
    draft.add(name, _changed(arguments, request=requests[0]))
    _complete(draft, list(arguments), requests)


def _complete(draft, ranks, requests):
    way = draft.chance.choice(["all", "all", "each", "each", "any", "spin", "spin on all", "look first"])
    if way == "each":
        _add_for_each_request(draft, "MPI_Wait", ranks, draft.shuffled(requests))
    elif way == "any":
        for _ in requests:
            draft.add("MPI_Waitany", _given(ranks, requests))
    elif way == "spin":
        _add_for_each_request(draft, "MPI_Test", ranks, draft.shuffled(requests), spins=True)
    elif way == "spin on all":
        draft.add("MPI_Testall", _given(ranks, requests), spins=True)
    else:
        if way == "look first":
            draft.add("MPI_Test", _given(ranks, requests[:1]))
        draft.add("MPI_Waitall", _given(ranks, requests))


def _collective(draft, name, comms, size):
    arguments = _flow(draft, name, comms, size)
    if draft.chance.random() < 0.3:
        _add_and_complete(draft, immediate_name(name), arguments)
    else:
        draft.add(name, arguments)


def _flow(draft, name, comms, size, request=None):
    arguments = {}
    for comm in comms:
        root = draft.chance.choice(comm.members) if name in FROM_ROOT + TO_ROOT else None
        edges = _data_edges(draft, name, comm, root) if size else []
        for rank in comm.members:
            takes, gives = tuple(a for a, b in edges if b == rank), tuple(b for a, b in edges if a == rank)
            arguments[rank] = Arguments(comm, root=root, size=size, takes=takes, gives=gives, request=request)
    return arguments


def _data_edges(draft, name, comm, root):
    """From whom to whom a collective moves data. In the forms with counts, some have none."""
    members = comm.members
    with_data = draft.some(members) if name.endswith("v") else members
    if name in FROM_ROOT:
        return [(root, rank) for rank in with_data]
    if name in TO_ROOT:
        return [(rank, root) for rank in with_data]
    if name in ("MPI_Scan", "MPI_Exscan"):
        return list(itertools.combinations(members, 2))
    if name.startswith("MPI_Neighbor"):
        return draft.some(comm.edges) if name.endswith("v") else comm.edges
    if name == "MPI_Alltoallv":
        return draft.some(list(itertools.permutations(members, 2)))[: 2 * len(members)]
    return list(itertools.product(with_data, members))


def _windows(draft, comms):
    return draft.open("MPI_Win_allocate", "MPI_Win_free", comms)


def _access(draft, name, windows, edges):
    window_of = {window.comm: window for window in windows}
    draft.add(
        name, {own.sender: Arguments(own.comm, window_of[own.comm], to=own.receiver, size=SMALL) for own in edges}
    )
