"""Runs jobs in processes on this machine.

They are fresh interpreters. A fork would inherit threads and OpenGL, and `multiprocessing` would
run the user's script again. The pickles here pass only over pipes between them and their parent.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from robotrl.core.limits import usable_cores
from robotrl.studies.job import Job, JobResult


class Workers:
    """Processes that share the usable cores. One that dies takes only its own job with it."""

    def __init__(self, threads: int, count: int | None = None) -> None:
        self.count = count or max(1, usable_cores() // threads)
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))
        }
        self._environment |= dict.fromkeys(
            ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads)
        )
        self._idle: queue.SimpleQueue[subprocess.Popen] = queue.SimpleQueue()
        self._all: list[subprocess.Popen] = []
        self._closed = False

    def execute(self, job: Job) -> JobResult:
        """Run a job, and wait for it. Up to `count` threads may call this at once."""
        process: Any = self._take()
        try:
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            outcome = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return JobResult(error=f"The worker died with exit status {process.wait()}.")
        self._idle.put(process)
        return outcome

    def _take(self) -> subprocess.Popen:
        with contextlib.suppress(queue.Empty):
            return self._idle.get_nowait()
        command = [sys.executable, "-P", "-c", f"import {__name__} as local; local.serve()"]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment
        )
        self._all.append(process)
        if self._closed:
            process.kill()
        return process

    def close(self) -> None:
        self._closed = True
        for process in self._all:
            with contextlib.suppress(OSError):
                process.stdin.close()  # type: ignore[union-attr]
        for process in self._all:
            process.wait()


def run_locally(jobs: Sequence[Job], workers: int | None) -> Iterator[tuple[Job, JobResult]]:
    """Yields each job as it ends."""
    processes = Workers(jobs[0].rules.threads, workers)
    threads = ThreadPoolExecutor(processes.count)
    try:
        futures = {threads.submit(processes.execute, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        processes.close()


def serve() -> None:
    """A worker's life. It ends as soon as its parent hangs up, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    outcomes = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a task that prints must not garble the pipe
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    busy = threading.Event()

    def listen() -> None:
        try:
            with open(0, "rb", closefd=False) as pipe:
                while True:
                    job = pickle.load(pipe)
                    busy.set()
                    jobs.put(job)
        except EOFError:
            if not busy.is_set():
                return jobs.put(None)  # type: ignore[arg-type]
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while job := jobs.get():
        outcome = job.execute()
        busy.clear()
        pickle.dump(outcome, outcomes)
        outcomes.flush()
