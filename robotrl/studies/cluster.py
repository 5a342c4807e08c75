"""Runs jobs on Ray."""

import os
from collections.abc import Iterator, Sequence

from robotrl.errors import RobotrlError, import_extra
from robotrl.limits import usable_cores
from robotrl.studies.job import Job, Outcome

_RETRIES = 3  # for a job whose worker or node dies


def run_on_ray(
    jobs: Sequence[Job], workers: int | None, address: str | None
) -> Iterator[tuple[Job, Outcome]]:
    """Yields each job as it ends. Without an address or a connection, it starts Ray on loopback."""
    ray = import_extra("ray", "ray")
    threads, address = jobs[0].rules.threads, address or os.environ.get("RAY_ADDRESS")
    ours = not ray.is_initialized()
    if ours and address:
        try:
            ray.init(address, logging_level="error")
        except (ConnectionError, ValueError) as error:
            raise RobotrlError(f"Cannot join Ray at {address!r}: {error}") from None
    elif ours:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        cores = workers * threads if workers else max(usable_cores(), threads)
        ray.init(
            "local",
            num_cpus=cores,
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
            logging_level="error",
        )
    execute = ray.remote(num_cpus=threads, max_retries=_RETRIES)(Job.execute)
    running: dict[object, Job] = {}
    try:
        waiting = list(reversed(jobs))
        while waiting or running:
            while waiting and len(running) < (workers or len(jobs)):
                running[execute.remote(waiting[-1])] = waiting[-1]
                waiting.pop()
            (done,), _ = ray.wait(list(running))
            try:
                outcome = ray.get(done)
            except ray.exceptions.RayError as error:
                outcome = Outcome(error=f"Ray lost the job: {' '.join(str(error).split())}")
            yield running.pop(done), outcome
    finally:
        for reference in running:
            ray.cancel(reference, force=True)
        if ours:
            ray.shutdown()
