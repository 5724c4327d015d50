"""A job of distributed PyTorch on four ranks over Gloo, with a planted straggler. It writes each rank's trace.

usage: stragglers.py loader|backward|subgroup|pipeline|stall|overlap|even FOLDER
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.profiler import profile, record_function, schedule

RANKS = 4
STEPS = 10
USUAL = 0.02
DELAY = 0.06

Step = Callable[[int], None]


class Batches(torch.utils.data.Dataset):
    def __init__(self, delay: Callable[[int], float]) -> None:
        self.delay = delay

    def __len__(self) -> int:
        return 100

    def __getitem__(self, step: int) -> torch.Tensor:
        time.sleep(USUAL + self.delay(step))
        return torch.ones(8)


class Smooth(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: torch.Tensor, delay: float) -> torch.Tensor:
        context.delay = delay
        return values.clone()

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        time.sleep(USUAL + context.delay)
        return gradient, None


class Model(torch.nn.Module):
    def __init__(self, delay: float) -> None:
        super().__init__()
        self.first, self.second, self.delay = torch.nn.Linear(8, 8, False), torch.nn.Linear(8, 8, False), delay

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self.second(Smooth.apply(self.first(values), self.delay))


def training(in_loader: Callable[[int], float], in_backward: float) -> Step:
    """Each layer has a bucket of its own, so the first reduction runs beside the rest of the backward pass."""
    model = torch.nn.parallel.DistributedDataParallel(Model(in_backward), bucket_cap_mb=1e-4)
    batches = iter(torch.utils.data.DataLoader(Batches(in_loader)))

    def step(_: int) -> None:
        loss = model(next(batches)).sum()
        with record_function("backward"):
            loss.backward()

    return step


def work(name: str, seconds: float) -> None:
    with record_function(name):
        time.sleep(seconds)


def subgroups(rank: int) -> Step:
    """Rank 3 holds up rank 1 alone. The group of all ranks is never used."""
    own = [dist.new_group([0, 2]), dist.new_group([1, 3])][rank % 2]

    def step(_: int) -> None:
        work("shard", USUAL + DELAY * (rank == 3))
        dist.all_reduce(torch.ones(8), group=own)

    return step


def pipeline(rank: int) -> Step:
    """Rank 1 is slow, and the last rank sends the result to all."""

    def step(_: int) -> None:
        values = torch.ones(8)
        if rank > 0:
            dist.recv(values, rank - 1, tag=7)
        work("stage", USUAL / 4 + 2 * DELAY * (rank == 1))
        if rank < RANKS - 1:
            dist.send(values, rank + 1, tag=7)
        dist.broadcast(values, RANKS - 1)

    return step


def overlap(rank: int) -> Step:
    """Rank 2 comes late to each reduction, but the others have work meanwhile."""

    def step(_: int) -> None:
        work("prepare", USUAL + DELAY * (rank == 2))
        pending = dist.all_reduce(torch.ones(8), async_op=True)
        work("compute", 2 * DELAY if rank != 2 else DELAY)
        pending.wait()
        dist.barrier()

    return step


def run(rank: int, mode: str, folder: Path, store: str) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{store}/store", rank=rank, world_size=RANKS)
    step = {
        "loader": lambda: training(lambda _: DELAY * (rank == 1), 0),
        "stall": lambda: training(lambda step: 10 * DELAY * (rank == 0 and step == 8), 0),
        "backward": lambda: training(lambda _: 0, DELAY * (rank == 3)),
        "even": lambda: training(lambda _: 0, 0),
        "subgroup": lambda: subgroups(rank),
        "pipeline": lambda: pipeline(rank),
        "overlap": lambda: overlap(rank),
    }[mode]()
    with profile(record_shapes=True, schedule=schedule(wait=0, warmup=3, active=STEPS, repeat=1)) as profiler:
        for number in range(3 + STEPS):
            step(number)
            profiler.step()
    profiler.export_chrome_trace(str(folder / f"rank-{rank}.json"))
    dist.barrier()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    Path(sys.argv[2]).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = (sys.argv[1], Path(sys.argv[2]), scratch)
        torch.multiprocessing.start_processes(run, arguments, RANKS, start_method="fork")
