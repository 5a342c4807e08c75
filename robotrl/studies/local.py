"""Runs jobs in processes on this machine.

They are fresh interpreters. A fork would inherit threads and OpenGL, and `multiprocessing` would
run the user's script again. The pickles here pass only over pipes between them and their parent.
"""

import contextlib
import os
import pickle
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
from robotrl.studies.job import SAVING_SECONDS, Job, JobResult

_SCRATCH = ".scratch"
# Ctrl-C is for the parent to handle, also while a worker is still importing.
_START = f"""
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from {__name__} import serve
serve()
"""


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
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "TMPDIR": str(self.scratch),
        }
        self._environment |= dict.fromkeys(
            ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads)
        )
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._all: list[subprocess.Popen[bytes]] = []
        self._closed = False

    def execute(self, job: Job, folder: Path) -> JobResult:
        """Run a job, and wait for it. Up to `count` threads may call this at once."""
        process = self._take()
        assert process.stdin and process.stdout
        try:
            pickle.dump((job, folder.absolute()), process.stdin)
            process.stdin.flush()
            result = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return JobResult(error=f"The worker died with exit status {process.wait()}.")
        self._idle.put(process)
        return result

    def _take(self) -> subprocess.Popen[bytes]:
        with contextlib.suppress(queue.Empty):
            return self._idle.get_nowait()
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
        )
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
    # The pipes leave the standard streams. A task that prints or reads would garble them, and on
    # Windows, importing scipy hangs while a thread waits on stdin.
    requests, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: queue.SimpleQueue[tuple[Job, Path] | None] = queue.SimpleQueue()
    busy = threading.Event()

    def listen() -> None:
        try:
            while True:
                request = pickle.load(requests)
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
        pickle.dump(result, results)
        results.flush()
