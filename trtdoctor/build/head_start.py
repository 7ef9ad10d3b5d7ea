"""Starts the first build before the model is loaded, since the builder doesn't need to wait for that."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ..settings import BuildSettings
from .monitor import Status
from .runner import Runner
from .supervisor import Ending, OnStatus


class HeadStart:
    def __init__(
        self, runner: Runner, model: Path, settings: BuildSettings, log: Path, timeout: float | None, plan_file: Path
    ) -> None:
        self._runner = runner
        self._on_status: OnStatus | None = None
        self._pool = ThreadPoolExecutor(1)
        self._ending: Future[Ending] = self._pool.submit(
            runner.run, model, settings, log, self._report, timeout, plan_file=plan_file
        )

    def _report(self, status: Status) -> None:
        if self._on_status:
            self._on_status(status)

    def wait(self, on_status: OnStatus) -> Ending:
        self._on_status = on_status
        try:
            return self._ending.result()
        except KeyboardInterrupt:
            self._runner.cancel.set()
            return self._ending.result()

    def close(self) -> None:
        """Ends the build if nobody waited for it."""
        if not self._ending.done():
            self._runner.cancel.set()
        self._pool.shutdown()
