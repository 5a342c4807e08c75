"""Whatever an agent holds, as plain arrays for a checkpoint. Nothing is pickled."""

from collections import deque
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from robotrl.core.state import State, pack, prefixed, unpack
from robotrl.experience.capabilities import Restorable

_Container = list | tuple | deque | dict


def state_of(part: object) -> State:
    """For an object that it does not know, such as a function, there is nothing to save."""
    match part:
        case Restorable():
            return part.state()
        case nn.Module():
            return {name: _array(tensor) for name, tensor in part.state_dict().items()}
        case torch.optim.Optimizer() | torch.optim.lr_scheduler.LRScheduler():
            return state_of(part.state_dict())
        case np.random.Generator():
            return {"json": pack(part.bit_generator.state)}
        case Tensor():
            return {"tensor": _array(part)}
        case np.ndarray() | np.generic():
            return {"array": np.array(part)}
        case None | int() | float() | str():
            return {"json": pack(part)}
    if not isinstance(part, _Container):
        return {}
    items = part if isinstance(part, dict) else dict(enumerate(part))
    state = {"keys": pack([list(items), isinstance(part, dict)])}
    for at, item in enumerate(items.values()):
        state |= prefixed(str(at), state_of(item))
    return state


def restored(part: Any, state: State) -> Any:
    """`part` as it was. Networks, tensors and the like change in place, as others refer to them."""
    match part:
        case Restorable():
            part.restore(state)
        case nn.Module():
            part.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
        case torch.optim.Optimizer() | torch.optim.lr_scheduler.LRScheduler():
            part.load_state_dict(restored(part.state_dict(), state))
        case np.random.Generator():
            part.bit_generator.state = unpack(state["json"])
        case Tensor() if "tensor" in state and state["tensor"].shape == part.shape:
            part.data.copy_(torch.tensor(state["tensor"]))
        case _ if state:
            return _rebuilt(part, state)
    return part


def _rebuilt(part: Any, state: State) -> object:
    if "json" in state:
        return unpack(state["json"])
    if "array" in state:
        return state["array"].copy()[()]
    if "tensor" in state:
        return torch.tensor(state["tensor"])
    keys, is_dict = unpack(state["keys"])
    keys = [tuple(key) if isinstance(key, list) else key for key in keys]
    old = part if isinstance(part, dict) else dict(enumerate(part or ()))
    sections: list[State] = [{} for _ in keys]
    for name, array in state.items():
        at, dot, rest = name.partition(".")
        if dot:
            sections[int(at)][rest] = array
    items = [restored(old.get(key), each) for key, each in zip(keys, sections, strict=True)]
    if is_dict:
        old.update(zip(keys, items, strict=True))
        return old
    if isinstance(part, deque):
        return deque(items, part.maxlen)
    return getattr(part, "_make", tuple)(items) if isinstance(part, tuple) else items


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()
