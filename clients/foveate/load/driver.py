"""Sending calls and timing them, from one process or several."""

import asyncio
import gc
import itertools
import random
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any, NamedTuple

from foveate.client import AsyncClient
from foveate.errors import FoveateError
from foveate.load.workload import Workload

PAUSE_AFTER_ERROR = 0.01  # or a refused caller would do nothing but be refused
TICK_SECONDS = 0.05


class Sample(NamedTuple):
    due: float  # seconds after the warm-up's end, so negative within it
    latency: float  # from when it was due, even if it was sent later
    code: str


class Recording(NamedTuple):
    samples: list[Sample]
    lags: list[float]  # how late the tester itself was each time that it woke


@dataclass(frozen=True, kw_only=True)
class Plan:
    concurrency: int | None = None  # callers, each waiting for its reply; or else
    rate: float | None = None  # calls a second, at random times, whatever the replies do
    seconds: float
    warmup: float


def drive(
    plan: Plan, workload: Workload, connection: Mapping[str, Any], processes: int
) -> Recording:
    processes = min(processes, plan.concurrency or processes)
    shares = [Share(plan, workload, connection, rank, processes) for rank in range(processes)]
    if processes == 1:
        return shares[0]()
    context = get_context("spawn")  # gRPC does not survive a fork
    together = context.Barrier(processes)
    with ProcessPoolExecutor(processes, context, _start_together, (together,)) as pool:
        parts = [each.result() for each in [pool.submit(share) for share in shares]]
    return Recording(*(list(itertools.chain(*side)) for side in zip(*parts, strict=True)))


def _start_together(barrier: Any) -> None:
    barrier.wait()


@dataclass
class Share:
    """One process's part of a plan."""

    plan: Plan
    workload: Workload
    connection: Mapping[str, Any]
    rank: int
    processes: int

    def __call__(self) -> Recording:
        self._recording = Recording([], [])
        gc.freeze()  # a full collection would be a lag of the tester's own
        asyncio.run(self._run())
        return self._recording

    async def _run(self) -> None:
        plan, numbers = self.plan, itertools.count(self.rank, self.processes)
        async with AsyncClient(**self.connection) as client, asyncio.TaskGroup() as tasks:
            with suppress(FoveateError):  # connecting is not the first call's latency
                await client.list_models()
            self._zero = time.monotonic() + plan.warmup
            if plan.rate:
                arrivals, due = random.Random(self.rank), -plan.warmup
                while (
                    due := due + arrivals.expovariate(plan.rate / self.processes)
                ) < plan.seconds:
                    await self._sleep_until(due)
                    tasks.create_task(self._call(client, next(numbers), due))
                return
            for _ in range(self.rank, plan.concurrency or 1, self.processes):
                tasks.create_task(self._caller(client, numbers))
            while self._now() < plan.seconds:
                await self._sleep_until(self._now() + TICK_SECONDS)

    async def _caller(self, client: AsyncClient, numbers: Iterator[int]) -> None:
        while (now := self._now()) < self.plan.seconds:
            if await self._call(client, next(numbers), now) != "OK":
                await asyncio.sleep(PAUSE_AFTER_ERROR)

    async def _call(self, client: AsyncClient, number: int, due: float) -> str:
        code = "OK"
        try:
            await self.workload.call(client, number)
        except FoveateError as error:
            code = error.code.name
        self._recording.samples.append(Sample(due, self._now() - due, code))
        return code

    async def _sleep_until(self, due: float) -> None:
        await asyncio.sleep(due - self._now())
        if due >= 0:
            self._recording.lags.append(max(0, self._now() - due))

    def _now(self) -> float:
        return time.monotonic() - self._zero
