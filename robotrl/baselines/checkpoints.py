"""An SB3 model's state as plain arrays. SB3's own files are pickles, which can run code."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch

from robotrl.core.state import State

_REPLAY_ARRAYS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")
_COUNTERS = ("num_timesteps", "_n_updates", "_n_calls", "exploration_rate")


def parts_of(model: Any) -> dict[str, Any]:
    parts = {
        "networks": _Networks(model),
        "normalizer": _Normalizer(model),
        "learner": _Learner(model),
    }
    return parts | ({"replay": _Replay(model)} if hasattr(model, "replay_buffer") else {})


class _Part:
    def __init__(self, model: Any) -> None:
        self.model = model


class _Networks(_Part):
    def _tensors(self) -> dict[str, torch.Tensor]:
        tensors = dict(self.model.policy.state_dict())
        if getattr(self.model, "log_ent_coef", None) is not None:
            tensors["log_ent_coef"] = self.model.log_ent_coef.detach()
        return tensors

    def state(self) -> State:
        return {name: tensor.cpu().numpy() for name, tensor in self._tensors().items()}

    def restore(self, state: State) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))


class _Normalizer(_Part):
    def _fields(self) -> dict[str, tuple[Any, str]]:
        normalize = self.model.get_vec_normalize_env()
        return {
            f"{name}.{field}": (getattr(normalize, name), field)
            for name in ("obs_rms", "ret_rms")
            if hasattr(normalize, name)
            for field in ("mean", "var", "count")
        }

    def state(self) -> State:
        return {key: np.array(getattr(*field)) for key, field in self._fields().items()}

    def restore(self, state: State) -> None:
        for key, (statistics, field) in self._fields().items():
            setattr(statistics, field, state[key].copy())


class _Learner(_Part):
    """The optimisers and the counters."""

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        model = self.model
        owners = model.policy, getattr(model, "actor", None), getattr(model, "critic", None)
        found = [getattr(owner, "optimizer", None) for owner in owners]
        return [each for each in (*found, getattr(model, "ent_coef_optimizer", None)) if each]

    def state(self) -> State:
        state = {n: np.array(getattr(self.model, n)) for n in _COUNTERS if hasattr(self.model, n)}
        for which, optimizer in enumerate(self._optimizers()):
            for index, moments in optimizer.state_dict()["state"].items():
                state |= {f"{which}.{index}.{name}": m.cpu().numpy() for name, m in moments.items()}
        return state

    def restore(self, state: State) -> None:
        moments: Any = defaultdict(lambda: defaultdict(dict))
        for key, array in state.items():
            if key in _COUNTERS:
                setattr(self.model, key, array.item())
            else:
                owner, index, name = key.split(".")
                moments[int(owner)][int(index)][name] = torch.tensor(array)
        for which, optimizer in enumerate(self._optimizers()):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(moments[which])})


class _Replay(_Part):
    def state(self) -> State:
        replay = self.model.replay_buffer
        arrays = {name: getattr(replay, name)[: replay.size()] for name in _REPLAY_ARRAYS}
        return arrays | {"pos": np.array(replay.pos), "full": np.array(replay.full)}

    def restore(self, state: State) -> None:
        replay = self.model.replay_buffer
        replay.pos, replay.full = state["pos"].item(), state["full"].item()
        for name in _REPLAY_ARRAYS:
            getattr(replay, name)[: replay.size()] = state[name]
