"""Calls MPI and works in known places. It runs on Python 3.9 and later.

Usage: frames.py mpi4py|ctypes calls|work|stress. Through ctypes it uses MPICH.
"""

import asyncio
import ctypes
import functools
import gc
import json
import sys
import threading
import time

if sys.argv[1] == "mpi4py":
    from mpi4py import MPI

    barrier, probe = MPI.COMM_WORLD.Barrier, MPI.COMM_WORLD.Iprobe
else:
    WORLD, THREAD_MULTIPLE = 0x44000000, 3
    ctypes.CDLL("libmpich.so.12", ctypes.RTLD_GLOBAL)
    mpi, flag, status = ctypes.CDLL(None), ctypes.byref(ctypes.c_int()), ctypes.create_string_buffer(64)
    mpi.MPI_Init_thread(None, None, THREAD_MULTIPLE, flag)
    barrier = functools.partial(mpi.MPI_Barrier, WORLD)
    probe = functools.partial(mpi.MPI_Iprobe, 0, 0, WORLD, flag, status)

HOLDERS = {"<listcomp>": "comprehend", "<genexpr>": "comprehend"}


def told():
    """Prints the caller's stack as Python knows it, and gives no arguments."""
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        name = HOLDERS.get(code.co_name) or getattr(code, "co_qualname", code.co_name)
        is_holder = name == "comprehend" and stack and stack[-1][0] == name
        if not is_holder and "runpy" not in code.co_filename and "/mpi4py/" not in code.co_filename:
            stack.append([name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    if sys.argv[2] == "calls":
        print(json.dumps(stack[::-1]))
    return ()


class Grid:
    def __init__(self, is_told=True):
        if is_told:
            barrier(*told())

    def exchange(self):
        def inner():
            barrier(*told())

        inner()
        barrier(*told())


def generate():
    for _ in range(2):
        barrier(*told())
        yield


def delegate():
    yield from generate()


def comprehend():
    rows = [
        [barrier(*told()) for _ in range(1)]
        for _ in range(2)  # on a line of its own
    ]
    return rows, sum(1 for _ in range(2) if not barrier(*told()))


async def task():
    await asyncio.sleep(0)
    barrier(*told())


async def gather():
    await asyncio.gather(task(), task())


def descend(depth):
    return descend(depth - 1) if depth else barrier(*told())


def fail():
    try:
        raise ValueError
    except ValueError:
        barrier(*told())
    finally:
        barrier(*told())


def execute(count):
    """Each function is freed before the next is made, which then tends to get its address."""
    for i in range(count):
        name = ["größe", "вычислить", "计算", "𠀀", f"f{i}"][i % 5]
        gap = "\n" * (i % 7 * 50)
        scope = {"barrier": barrier, "told": told}
        exec(compile(f"def {name}():\n{gap} barrier(*told())\n{name}()", f"made{i % 3}.py", "exec"), scope)
        scope.clear()


def calls():
    # The interpreter specialises code that is hot.
    for _ in range(100):
        grid = Grid(False)
    for is_told in [False] * 100 + [True]:
        Grid(is_told)
    grid.exchange()
    list(delegate())
    comprehend()
    asyncio.run(gather())
    descend(120)
    fail()
    execute(40)
    sorted([1], key=lambda _: barrier(*told()))


def in_thread(target):
    thread = threading.Thread(target=target)
    thread.start()
    return thread


def poll():
    for _ in range(3):
        probe()  # first poll
        probe()  # second poll


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(i * i for i in range(20000))  # hot


def assemble():
    burn(0.3)


def helper():
    burn(0.15)


def nap():
    time.sleep(0.3)


def compare(_left, _right):
    burn(0.15)
    return 0


def sort_in_c():
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort(ctypes.create_string_buffer(2), ctypes.c_size_t(2), ctypes.c_size_t(1), comparison)


def work():
    assemble()
    in_thread(helper).join()
    in_thread(nap).join()
    sort_in_c()


def churn():
    """Builds and frees frames, code, stacks and threads, without MPI."""

    def deep(depth):
        if not depth:
            raise KeyError
        yield from map(list, [deep(depth - 1)])

    for i in range(20):
        exec(f"def f(n): return n and f(n - 1)\nf({i * 40})", {})
        try:
            list(deep(i * 5))
        except KeyError:
            time.sleep(0.0001)


def stress():
    end = time.process_time() + float(sys.argv[3])
    while time.process_time() < end:
        threads = [in_thread(churn) for _ in range(3)]
        calls()
        gc.collect(0)
        for thread in threads:
            thread.join()


if sys.argv[2] == "calls":
    calls()
    in_thread(Grid().exchange).join()
    poll()
elif sys.argv[2] == "work":
    work()
else:
    stress()
if sys.argv[1] == "ctypes":
    mpi.MPI_Finalize()
