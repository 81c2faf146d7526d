"""Clocks, and a way to run a peer where it cannot disturb the next measurement."""

import multiprocessing
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

from asv_benchmarks.benchmarks.datasets import PROFILE

from .report import Seconds

PATIENCE = 40  # seconds for a peer's process


def best_time(run: Callable[[], Any]) -> tuple[Seconds, Any]:
    """Return the least time of `run`, and its result.

    Short runs are repeated: for 0.2 s at least, and five times if that takes under 1.5 s.
    """
    times: list[float] = []
    spent = 0.0
    while not times or (PROFILE != "smoke" and spent < (1.5 if len(times) < 5 else 0.2)):
        result = None  # freeing the last result is no part of this run
        start = perf_counter()
        result = run()
        times.append(perf_counter() - start)
        spent += times[-1]
    return Seconds(min(times)), result


def warm_time(run: Callable[[], Any]) -> Seconds:
    run()
    return best_time(run)[0]


def apart(name: str, measure: Callable[[], dict], patience: float | None = PATIENCE) -> dict:
    """Return what `measure` finds in a forked process, or nothing if it fails or takes too long.

    OpenMP and TBB pools spin after their work is done; here they end with the process.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work() -> None:
        try:
            sender.send(measure())
        except Exception as error:
            sender.send(f"{type(error).__name__}: {error}")

    process = context.Process(target=work)
    process.start()
    sender.close()
    try:
        answer = receiver.recv() if receiver.poll(patience) else f"over {patience} s"
    except EOFError:
        answer = "its process died"
    finally:
        process.kill()
        process.join()
    if isinstance(answer, str):
        print(f"  {name} is absent: {answer}", file=sys.stderr)
        return {}
    return answer
