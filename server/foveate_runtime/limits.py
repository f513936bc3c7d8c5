"""An engine's sizes: those that its user set, and for the rest those that suit the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from foveate_runtime.cores import usable_cores
from foveate_runtime.devices import CPU, Device, free_bytes

CACHE_SHARE = 1 / 4  # of a GPU's free memory; the rest is for other models and the next version


class Limits(NamedTuple):
    workers: int
    max_slots: int
    cache_mb: int
    batch_tokens: int
    max_queue: int = 4096


@dataclass(frozen=True, kw_only=True)
class EngineSettings:
    workers: int | None = None
    max_queue: int | None = None  # inputs waiting for a worker
    max_slots: int | None = None  # rows in a translator's batch; a beam of 4 takes 4
    cache_mb: int | None = None  # the most that the caches of a translator's worker may hold
    batch_tokens: int | None = None  # in a classifier's or generator's batch; an image is several

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and value < 1:
                raise ValueError(f"{name} must be 1 or more")

    def limits(self, devices: Sequence[Device]) -> Limits:
        if CPU in devices:
            suited = Limits(usable_cores(), max_slots=128, cache_mb=512, batch_tokens=384)
        else:
            cache_mb = int(CACHE_SHARE * min(map(free_bytes, devices)) / 2**20)
            suited = Limits(len(devices), max_slots=512, cache_mb=cache_mb, batch_tokens=8192)
        return suited._replace(**{name: value for name, value in vars(self).items() if value})


DEFAULT_SETTINGS = EngineSettings()
