"""Worker processes, and the pipes that join each to its parent.

They are fresh interpreters. A fork would inherit threads and OpenGL, and `multiprocessing` would
run the user's script again. Pickles pass only over these pipes.
"""

import os
import pickle
import selectors
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import IO, Any

HUNG_UP = EOFError, OSError, pickle.UnpicklingError  # what a pipe to a dead process raises
# Ctrl-C is for the parent to handle, also while a worker is still importing.
_START = """
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from {} import serve
serve()
"""


def start_worker(
    module: str, threads: int, environment: Mapping[str, str] = {}
) -> subprocess.Popen[bytes]:
    """A process that runs the module's `serve`."""
    limits = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _START.format(module)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **path, **dict.fromkeys(limits, str(threads)), **environment},
    )


def pipes_to_parent() -> tuple[IO[bytes], IO[bytes]]:
    """In a worker: where requests come from, and where results go."""
    # The pipes leave the standard streams. A task that prints or reads would garble them, and on
    # Windows, importing scipy hangs while a thread waits on stdin.
    requests, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, results


def send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pipe.write(pickle.dumps(message))
    pipe.flush()


def receive(pipe: IO[bytes] | None, awake_seconds: float = 0) -> Any:
    """It polls for `awake_seconds` before it sleeps: in a virtual machine, a core wakes slowly."""
    assert pipe
    if awake_seconds and sys.platform != "win32":  # Windows cannot poll a pipe
        deadline = time.perf_counter() + awake_seconds
        with selectors.DefaultSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            while time.perf_counter() < deadline and not selector.select(0):
                os.sched_yield()
    return pickle.load(pipe)
