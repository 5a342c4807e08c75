"""Everything that can be checkpointed offers its state as a flat dict of arrays."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

State = dict[str, np.ndarray]


def prefixed(prefix: str, state: Mapping[str, np.ndarray]) -> State:
    return {f"{prefix}.{name}": array for name, array in state.items()}


def section(prefix: str, state: Mapping[str, np.ndarray]) -> State:
    """Undo `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in state.items() if name.startswith(start)}


def pack(value: Any) -> np.ndarray:
    """Plain data, such as a random generator's state, as an array of JSON bytes."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def unpack(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())
