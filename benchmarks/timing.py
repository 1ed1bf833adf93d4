"""How every benchmark is timed and reported."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Race:
    """Our speed and a peer's on the same job, in `unit`s per second."""

    name: str
    unit: str
    ours: float
    peer_name: str
    peer: float
    goal: float
    """The speed-up aimed for."""
    note: str = ""
    """What shows that both did the same job, such as their error rates."""


def per_second(work: Callable[[], object], items: int, seconds: float = 1.0) -> float:
    """Items per second in the fastest call of `work`, after one call to warm up."""
    work()
    best, deadline = float("inf"), time.perf_counter() + seconds
    while True:
        start = time.perf_counter()
        work()
        end = time.perf_counter()
        best = min(best, end - start)
        if end > deadline:
            return items / best
