"""The models that a server holds, by name, each at its highest version that works."""

import asyncio
import logging
import reprlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

from foveate_runtime import BundleError, EngineSettings, InvalidInput, load_model
from foveate_runtime.bundle import MANIFEST_FILE
from foveate_runtime.devices import DeviceChoice
from foveate_runtime.loading import AnyModel
from foveate_runtime.manifest import Precision
from foveate_server.admission import Admission
from foveate_server.memory import release_free_memory
from foveate_server.settings import ServerSettings
from foveate_server.versions import Version, find_models

logger = logging.getLogger(__name__)


SPARE_THREADS = 2  # so that a long request's preparation does not hold up a short one's


class UnknownModel(LookupError):
    pass


class Served[Kind: AnyModel]:
    """One version of a model, loaded."""

    def __init__(self, name: str, version: Version, model: Kind, admission: Admission) -> None:
        self.name, self.version, self.model, self.admission = name, version, model, admission
        self.calls = 0
        # Its own, so that one model's image decoding cannot starve another's tokenising.
        self.threads = ThreadPoolExecutor(model.limits.workers + SPARE_THREADS)

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        self.model.close()


class Repository:
    def __init__(
        self,
        folder: Path,
        precision: Precision | None,
        engine: EngineSettings,
        server: ServerSettings,
        device: DeviceChoice = "auto",
    ) -> None:
        self._folder = folder
        self._load = partial(load_model, precision=precision, device=device, settings=engine)
        self._max_work = server.max_work
        self._served: dict[str, Served[AnyModel]] = {}
        self._retired: list[Served[AnyModel]] = []  # replaced, and finishing their calls
        self.broken: dict[str, dict[Version, str]] = {}  # above what is served, with the cause
        self.loads = Counter[tuple[str, str]]()  # by model and result
        self.on_step: Callable[[str, int], object] = lambda name, rows: None
        with ExitStack() as stack:
            stack.enter_context(self)
            for name, versions in find_models(folder).items():
                if loaded := self._load_best(name, versions):
                    self._served[name] = loaded
                elif any((each.folder / MANIFEST_FILE).exists() for each in versions):
                    raise BundleError(next(iter(self.broken[name].values())))
                else:
                    logger.warning("skipping %s, which holds no bundle", folder / name)
            if not self._served:
                raise BundleError(f"{folder} holds no bundle; `foveate export` makes one")
            stack.pop_all()

    def __iter__(self) -> Iterator[Served[AnyModel]]:
        return iter(sorted(self._served.values(), key=lambda each: each.name))

    def __contains__(self, name: str) -> bool:
        return name in self._served

    def find(self, name: str, version: str = "") -> Served[AnyModel]:
        # Names are shortened, because a status message travels in a header of limited size.
        if (served := self._served.get(name)) is None:
            held = ", ".join(each.name for each in self)
            raise UnknownModel(f"no model is named {reprlib.repr(name)}; this server has {held}")
        if version not in ("", current := served.version.name or "1"):
            raise UnknownModel(f"{name} is at version {current}, not {reprlib.repr(version)}")
        return served

    @contextmanager
    def using[Kind: AnyModel](self, name: str, kind: type[Kind]) -> Iterator[Served[Kind]]:
        """The version stays open until the block is left, even if another replaces it."""
        served = self.find(name)
        if not isinstance(served.model, kind):
            task = served.model.spec.task
            raise InvalidInput(f"{name} is a {task} model, and cannot take this call")
        served.calls += 1
        try:
            yield served  # type: ignore[misc]
        finally:
            served.calls -= 1

    async def watch(self, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            try:
                await self.refresh()
            except Exception:
                logger.exception("reloading failed")

    async def refresh(self) -> None:
        """Take up new versions and new models. What has vanished goes on being served."""
        await self._close_retired()
        found: dict[str, list[Version]] = {}
        with suppress(OSError):  # a file went while it was being looked at
            found = await asyncio.to_thread(find_models, self._folder)
        for name, versions in found.items():
            if loaded := await asyncio.to_thread(self._load_best, name, versions):
                self._retired += [self._served[name]] if name in self._served else []
                self._served = self._served | {name: loaded}  # the metrics' thread reads it

    async def _close_retired(self) -> None:
        idle = [each for each in self._retired if not each.calls]
        self._retired = [each for each in self._retired if each.calls]
        while idle:
            await asyncio.to_thread(idle.pop().close)
            await asyncio.to_thread(release_free_memory)

    def _load_best(self, name: str, versions: Sequence[Version]) -> Served[AnyModel] | None:
        """None if what is served is best. A broken version is tried again once it changes."""
        current, known = self._served.get(name), self.broken.get(name, {})
        broken, loaded = {}, None
        for version in versions:
            if current and version == current.version:
                break
            outcome = known.get(version) or self._try(name, version)
            if isinstance(outcome, Served):
                loaded = outcome
                break
            broken[version] = outcome
            if current and version.name == current.version.name:  # it is being overwritten
                break
        self.broken = self.broken | {name: broken}
        return loaded

    def _try(self, name: str, version: Version) -> Served[AnyModel] | str:
        """The version, or why it cannot be served."""
        try:
            model = self._load(version.folder)
        except Exception as error:
            cause = str(error) if isinstance(error, BundleError) else f"{version.folder}: {error}"
            failure = {"model": name, "version": version.name, "cause": cause}
            logger.error("a version is broken", extra={"details": failure})
            self.loads[name, "failed"] += 1
            return cause
        model.engine.on_step = lambda rows: self.on_step(name, rows)
        details = {"model": name, "version": version.name, "precision": model.precision}
        placed = {"device": model.device, "because": model.device_reason}
        logger.info("loaded", extra={"details": details | placed})
        self.loads[name, "loaded"] += 1
        # The versions of a model share the cores, and so share what is admitted to them.
        if earlier := self._served.get(name):
            return Served(name, version, model, earlier.admission)
        admission = Admission(self._max_work, lambda: self._served[name].model.engine.waiting > 0)
        return Served(name, version, model, admission)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for each in (*self._retired, *self._served.values()):
            each.close()
