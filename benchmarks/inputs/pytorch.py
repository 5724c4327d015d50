"""Writes the traces of a training job over NCCL, in the form of PyTorch's profiler. One rank's data loader is slow."""

import json
from pathlib import Path

STRAGGLER = 5
LAYERS = 1500
BUCKET = 100
"""So many layers share a reduction."""

# In microseconds.
LOADING, DELAY, LAUNCH, KERNEL, REDUCTION = 2000, 40_000, 30, 50, 2000
HOST, COMPUTE, NCCL = (4000, 4000), (0, 7), (0, 20)

Place = tuple[int, int]


class Trace:
    """The events of one rank."""

    def __init__(self) -> None:
        self.events: list[dict[str, object]] = []

    def add(self, category: str, name: str, place: Place, start: int, length: int, **args: object) -> None:
        event = {"ph": "X", "cat": category, "name": name, "pid": place[0], "tid": place[1], "ts": start, "dur": length}
        self.events.append({**event, "args": args})

    def launch(self, operator: str, time: int, kernel: str, stream: Place, start: int, end: int) -> None:
        link = len(self.events) + 1
        ids: dict[str, object] = {"External id": link, "correlation": link}
        shapes = {"Input Dims": [[1024, 1024], [1024, 1024]], "Input type": ["float", "float"], "External id": link}
        self.add("cpu_op", operator, HOST, time, LAUNCH - 5, **shapes)
        self.add("cuda_runtime", "cudaLaunchKernel", HOST, time + 5, 10, cbid=211, **ids)
        if stream == NCCL:
            ids |= {"Collective name": "allreduce", "Process Group Name": "0", "In msg nelems": 1 << 20}
        self.add("kernel", kernel, stream, start, end - start, stream=stream[1], device=0, grid=[16, 1, 1], **ids)
        for phase, (process, thread), at in (("s", HOST, time + 5), ("f", stream, start)):
            flow = {"ph": phase, "id": link, "pid": process, "tid": thread, "ts": at}
            self.events.append({**flow, "cat": "ac2g", "name": "ac2g", "bp": "e"})


def add_step(trace: Trace, number: int, begin: int, delay: int) -> int:
    """Returns when the step ends, which is the same on all ranks."""
    trace.add("user_annotation", "load_batch", HOST, begin + 1, LOADING + delay)
    host = device = begin + LOADING + delay + 2
    of_straggler, network = device - delay + DELAY + LAUNCH, 0
    device += LAUNCH
    for layer in range(1, LAYERS + 1):
        trace.launch(f"aten::operator_{layer % 40}", host, f"gemm_{layer % 40}", COMPUTE, device, device + KERNEL)
        host, device, of_straggler = host + LAUNCH, device + KERNEL, of_straggler + KERNEL
        if layer % BUCKET == 0:
            start, network = max(device, network), of_straggler + REDUCTION
            trace.launch("c10d::allreduce_", host, "ncclKernel_AllReduce_RING_LL_Sum_float", NCCL, start, network)
            host += LAUNCH
    trace.launch("aten::add_", host, "update", COMPUTE, network, network + KERNEL)
    end = network + KERNEL + 10
    trace.add("cuda_runtime", "cudaDeviceSynchronize", HOST, host + LAUNCH, end - host - LAUNCH - 1, correlation=0)
    trace.add("user_annotation", f"ProfilerStep#{number}", HOST, begin, end - begin)
    return end


def write(folder: Path, ranks: int, steps: int) -> int:
    """Returns the number of events."""
    folder.mkdir()
    count = 0
    for rank in range(ranks):
        trace, time = Trace(), 1_700_000_000_000_000
        for step in range(1, steps + 1):
            time = add_step(trace, step, time, DELAY * (rank == STRAGGLER))
        group = {"pg_name": "0", "backend_config": "cuda:nccl", "pg_size": ranks, "ranks": list(range(ranks))}
        info = {"backend": "nccl", "rank": rank, "world_size": ranks, "pg_config": [group]}
        events = ",\n".join(map(json.dumps, trace.events))
        (folder / f"rank{rank}.json").write_text(
            f'{{\n"schemaVersion": 1,\n"distributedInfo": {json.dumps(info)},\n"traceEvents": [\n{events}\n]}}'
        )
        count += len(trace.events)
    return count
