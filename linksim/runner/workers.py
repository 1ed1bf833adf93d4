"""Where batches run: in this process, or on a Dask cluster."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from feedback.codec import Codec
from feedback.networks.runtimes.device import select
from feedback.numerics.threads import cores, one_blas_thread
from feedback.settings import InputError
from linksim.loop.experiment import Experiment
from linksim.loop.simulation import Outcome, simulate
from linksim.loop.specs import CodecSpec
from linksim.plugins.shipping import pack, unpack
from linksim.runner.batches import Batch

Device: TypeAlias = Literal["auto", "cpu", "gpu"]


class Simulator:
    """Runs one group's batches. Its codecs are built once, where they are first used."""

    def __init__(self, experiment: Experiment, device: Device) -> None:
        self.device = select(device, (link.codec.cls for link in experiment.feedback_links))
        self.experiment, self.model = experiment, experiment.channel.build()

    def __call__(self, batch: Batch, rows: frozenset[int]) -> Outcome:
        wanted = replace(self.experiment, rows=[row for row in self.experiment.rows if row.number in rows])
        with one_blas_thread():
            if wanted.scenario.network:
                from linksim.network.simulation import simulate_network  # it loads Numba

                outcome = simulate_network(wanted, _built, drop=batch.first_block)
            else:
                outcome = simulate(wanted, self.model, _built, batch.first_block, batch.drops)
        return outcome | {"device": np.array(self.device)}


@lru_cache(maxsize=64)
def _built(spec: CodecSpec, side: str, estimate_noise_var: float = 0.0) -> Codec:
    """Each side has its own object, so that nothing which `encode` keeps can reach `decode`."""
    return spec.build(estimate_noise_var)


class Workers(Protocol):
    def capacity(self) -> int:
        """How many batches to keep under way."""

    def submit(self, experiment: Experiment, batch: Batch, rows: frozenset[int]) -> Callable[[], Outcome]:
        """Starts a batch for those rows. The function returned waits for it."""


class ThisProcess:
    def __init__(self, device: Device) -> None:
        self.simulator = lru_cache(maxsize=1)(lambda experiment: Simulator(experiment, device))

    def capacity(self) -> int:
        return 1

    def submit(self, experiment: Experiment, batch: Batch, rows: frozenset[int]) -> Callable[[], Outcome]:
        return lambda: self.simulator(experiment)(batch, rows)


class Cluster:
    """Weights and users' own classes travel with the work, so workers need no shared disk for them."""

    def __init__(self, client: Any, device: Device) -> None:
        self.client, self.device = client, device
        self.shipped = lru_cache(maxsize=1)(self._ship)

    def capacity(self) -> int:
        return 3 * max(1, sum(self.client.nthreads().values()))

    def submit(self, experiment: Experiment, batch: Batch, rows: frozenset[int]) -> Callable[[], Outcome]:
        future = self.client.submit(
            _run_shipped, self.shipped(experiment), self.device, batch, rows, pure=False
        )
        wait: Callable[[], Outcome] = future.result
        return wait

    def _ship(self, experiment: Experiment) -> Any:
        codecs = [link.codec for link in experiment.feedback_links]
        classes = [cls for codec in codecs for cls in (codec.cls, *codec.channel.classes)]
        # A task and not scattered data, so that the scheduler can make it again when a worker dies.
        return self.client.submit(bytes, pack(experiment, [experiment.channel.cls, *classes]), pure=False)


@lru_cache(maxsize=4)
def _unshipped(experiment: bytes, device: Device) -> Simulator:
    return Simulator(unpack(experiment), device)


_ONE_AT_A_TIME = threading.Lock()


def _run_shipped(experiment: bytes, device: Device, batch: Batch, rows: frozenset[int]) -> Outcome:
    # Sionna's seed and the compiled networks belong to the process, and a batch uses its cores anyway.
    with _ONE_AT_A_TIME:
        return _unshipped(experiment, device)(batch, rows)


def check_workers(workers: int | None, scheduler: str | None) -> None:
    if workers is not None and scheduler is not None:
        raise InputError("--workers starts a cluster and --scheduler joins one; give one of them")
    if workers is not None and workers < 1:
        raise InputError(f"--workers should be 1 or more, not {workers}")
    if (workers or scheduler) and not find_spec("distributed"):
        raise InputError("--workers and --scheduler need Dask; install linksim with its cluster extra")


@contextmanager
def open_workers(workers: int | None, scheduler: str | None, device: Device) -> Iterator[Workers]:
    if not (workers or scheduler):
        yield ThisProcess(device)
        _built.cache_clear()
        return
    import dask
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}))
        address: Any = scheduler
        if workers:
            threads = str(max(1, cores() // workers))
            environment = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
            stack.enter_context(dask.config.set({"distributed.nanny.pre-spawn-environ": environment}))
            address = stack.enter_context(
                LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    memory_limit=0,
                )
            )
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {scheduler}; check its address ({error})"
            ) from None
        yield Cluster(client, device)
