"""Rank 0 prints in which order its wildcards, choices and polls came out."""

from mpi4py import MPI

world, order = MPI.COMM_WORLD, []
for _ in range(8):
    if world.rank:
        world.send(world.rank, 0, tag=1)
        world.send(world.rank, 0, tag=2)
    else:
        while not world.iprobe(tag=1):
            order.append(0)
        order += [world.recv(tag=1), world.recv(tag=1)]
        requests = [world.irecv(source=peer, tag=2) for peer in (1, 2)]
        order.append(MPI.Request.waitany(requests)[0])
        MPI.Request.waitall(requests)
    world.barrier()
if not world.rank:
    print(hash(tuple(order)))
