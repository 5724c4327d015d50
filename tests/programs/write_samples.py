"""usage: write_samples.py FOLDER. With OTF2's own library, writes a sampled run of two ranks as Score-P would.

A timer samples both threads of rank 0 every 5 ms. A counter of cycles samples rank 1, which sleeps once.
"""

import sys

import otf2
from otf2.enums import Base, GroupType, InterruptGeneratorMode, Paradigm, RegionRole

with otf2.writer.open(sys.argv[1], timer_resolution=1000) as trace:
    define = trace.definitions
    node = define.system_tree_node("node")
    processes = [define.location_group(f"process {rank}", system_tree_parent=node) for rank in range(2)]
    first, second = (trace.event_writer("master", group=process) for process in processes)
    define.group("all", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=list(define.locations))
    worker = trace.event_writer("worker", group=processes[0])
    timer = define.interrupt_generator("timer", InterruptGeneratorMode.TIME, Base.DECIMAL, -6, 5000)
    cycles = define.interrupt_generator("cycles", InterruptGeneratorMode.COUNT, Base.DECIMAL, 0, 10**7)

    def context(
        parent: object,
        name: str,
        line: int = 0,
        paradigm: object = Paradigm.SAMPLING,
        role: object = RegionRole.FUNCTION,
    ) -> object:
        position = define.source_code_location("a.c", line) if line else None
        return define.calling_context(define.region(name, paradigm=paradigm, region_role=role), position, parent)

    main = context(None, "main", 10)
    solve = [context(main, "solve", line) for line in (20, 21)]
    barrier = context(main, "MPI_Barrier", 0, Paradigm.MPI)
    parallel = context(solve[0], "!$omp parallel", 30, Paradigm.OPENMP, RegionRole.PARALLEL)
    wait = context(parallel, "!$omp implicit barrier", 39, Paradigm.OPENMP, RegionRole.IMPLICIT_BARRIER)
    task = context(wait, "!$omp task", 35, Paradigm.OPENMP, RegionRole.TASK)
    lock = context(main, "pthread_mutex_lock", 0, Paradigm.PTHREAD, RegionRole.WRAPPER)

    for time, where in [(5, solve[0]), (10, solve[1]), (15, lock), (20, context(main, "mpi_send", 50))]:
        first.calling_context_sample(time, where, 1, timer)
    first.calling_context_enter(22, barrier, 2)
    first.calling_context_sample(25, context(barrier, "opal_progress"), 2, timer)
    first.calling_context_leave(200, barrier)

    for time, where in [(5, parallel), (10, context(wait, "do_spin")), (15, context(task, "leaf", 60))]:
        worker.calling_context_sample(time, where, 1, timer)

    for time in (4, 8, 12, 18, 190):
        second.calling_context_sample(time, solve[0], 1, cycles)
    second.calling_context_sample(194, context(context(main, "PMPI_Wtime"), "clock_gettime"), 3, cycles)
    second.calling_context_enter(195, barrier, 2)
    second.calling_context_leave(200, barrier)
