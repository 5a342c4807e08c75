"""Runs jobs in processes on this machine."""

import contextlib
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from robotrl.core.limits import usable_cores
from robotrl.core.processes import HUNG_UP, pipes_to_parent, receive, send, start_worker
from robotrl.studies.job import SAVING_SECONDS, Job, JobResult

_SCRATCH = ".scratch"


class Workers:
    """Processes that share the usable cores. One that dies takes only its own job with it.

    Their temporary files go into `home`, a locked folder, where the next start clears away what a
    kill has left.
    """

    def __init__(self, home: Path, threads: int, count: int | None = None) -> None:
        self.count = count or max(1, usable_cores() // threads)
        self.scratch = home.absolute() / _SCRATCH
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)
        self._threads = threads
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._all: list[subprocess.Popen[bytes]] = []
        self._closed = False

    def execute(self, job: Job, folder: Path) -> JobResult:
        """Run a job, and wait for it. Up to `count` threads may call this at once."""
        process = self._take()
        try:
            send(process.stdin, (job, folder.absolute()))
            result = receive(process.stdout)
        except HUNG_UP:
            return JobResult(error=f"The worker died with exit status {process.wait()}.")
        self._idle.put(process)
        return result

    def _take(self) -> subprocess.Popen[bytes]:
        with contextlib.suppress(queue.Empty):
            return self._idle.get_nowait()
        process = start_worker(__name__, self._threads, {"TMPDIR": str(self.scratch)})
        self._all.append(process)
        if self._closed:
            process.kill()
        return process

    def close(self) -> None:
        """Runs that are under way save a checkpoint, and stop."""
        self._closed = True
        for process in self._all:
            assert process.stdin
            with contextlib.suppress(OSError):
                process.stdin.close()
        for process in self._all:
            process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)


def run_locally(
    jobs: Sequence[tuple[Job, Path]], home: Path, workers: int | None
) -> Generator[tuple[Job, JobResult]]:
    """Runs each job in its folder, and yields it as it ends."""
    processes = Workers(home, jobs[0][0].rules.threads, workers)
    threads = ThreadPoolExecutor(processes.count)
    try:
        futures = {threads.submit(processes.execute, job, folder): job for job, folder in jobs}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        processes.close()


def serve() -> None:
    """A worker's life. It ends as soon as its parent hangs up, or dies."""
    requests, results = pipes_to_parent()
    jobs: queue.SimpleQueue[tuple[Job, Path] | None] = queue.SimpleQueue()
    busy = threading.Event()

    def listen() -> None:
        try:
            while True:
                request = receive(requests)
                busy.set()
                jobs.put(request)
        except EOFError:
            if not busy.is_set():
                return jobs.put(None)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        signal.raise_signal(signal.SIGTERM)  # a run that is training saves before it dies
        time.sleep(SAVING_SECONDS)
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while request := jobs.get():
        job, folder = request
        result = job.execute(folder)
        busy.clear()
        send(results, result)
