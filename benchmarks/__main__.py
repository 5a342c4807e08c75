"""Runs the benchmarks in turn: `python benchmarks`, or some of them: `python benchmarks race`.

All of them take about 8 hours on 2 cores. Run nothing else meanwhile.
"""

import subprocess
import sys
from pathlib import Path

NAMES = (
    "cliff_car",
    "failure_budget",
    "few_falls",
    "randomisation",
    "tricks",
    "robots",
    "menagerie",
    "suite",
    "sparse",
    "dm_control_set",
    "workers",
    "returns",
    "pixels",
    "peer_search",
    "race",
    "throughput",
    "phases",
    "footprint",
    "commands",
    "review_memory",
    "logging_cost",
    "lookahead",
    "q_forms",
    "kills",
)

for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"Unknown benchmark {name!r}. There are: {', '.join(NAMES)}.")
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
