"""An SB3 model's state as plain arrays. SB3's own files are pickles, which can run code."""

from collections import defaultdict

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.save_util import recursive_getattr

from robotrl.core.state import State

_REPLAY_ARRAYS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


class _Part:
    def __init__(self, model: BaseAlgorithm) -> None:
        self.model = model

    def _of_torch(self) -> dict[str, object]:
        """The modules, optimisers and tensors that the class lists, then any a subclass adds."""
        names = [name for group in self.model._get_torch_save_params() for name in group]
        listed = {name: recursive_getattr(self.model, name) for name in names}
        known = {id(each) for each in (*listed.values(), *self.model.policy.modules())}
        kinds = torch.nn.Module | torch.nn.Parameter | torch.optim.Optimizer
        return listed | {
            name: value
            for name, value in vars(self.model).items()
            if isinstance(value, kinds) and id(value) not in known
        }


def parts_of(model: BaseAlgorithm) -> dict[str, _Part]:
    """Call it on a model that has not learned yet."""
    parts = {
        "networks": _Networks(model),
        "normalizer": _Normalizer(model),
        "learner": _Learner(model),
    }
    return parts | ({"replay": _Replay(model)} if isinstance(model, OffPolicyAlgorithm) else {})


class _Networks(_Part):
    def _tensors(self) -> dict[str, torch.Tensor]:
        tensors: dict[str, torch.Tensor] = {}
        for name, saved in self._of_torch().items():
            if isinstance(saved, torch.nn.Module):
                tensors |= saved.state_dict(prefix="" if name == "policy" else f"{name}.")
            elif isinstance(saved, torch.Tensor) and name != "ent_coef_tensor":  # that is a setting
                tensors[name] = saved.detach()
        if isinstance(weights := getattr(self.model, "weights", None), torch.Tensor):
            tensors["weights"] = weights  # ARS searches from these, and not from its policy's
        return tensors

    def state(self) -> State:
        return {name: tensor.cpu().numpy() for name, tensor in self._tensors().items()}

    def restore(self, state: State) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))


class _Normalizer(_Part):
    def _fields(self) -> dict[str, tuple[object, str]]:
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
    """The optimisers, and the numbers that learning has changed, a subclass's own included."""

    def __init__(self, model: BaseAlgorithm) -> None:
        super().__init__(model)
        self._at_first = self._numbers()

    def _numbers(self) -> dict[str, object]:
        return {
            name: value
            for name, value in vars(self.model).items()
            if isinstance(value, int | float | np.number) and name != "start_time"
        }

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        saved = self._of_torch().values()
        return [each for each in saved if isinstance(each, torch.optim.Optimizer)]

    def state(self) -> State:
        numbers = self._numbers().items()
        state = {name: np.array(now) for name, now in numbers if now != self._at_first.get(name)}
        for which, optimizer in enumerate(self._optimizers()):
            for index, moments in optimizer.state_dict()["state"].items():
                state |= {
                    f"{which}.{index}.{name}": torch.as_tensor(moment).cpu().numpy()
                    for name, moment in moments.items()
                }
        return state

    def restore(self, state: State) -> None:
        moments: dict[int, dict[int, dict[str, torch.Tensor]]]
        moments = defaultdict(lambda: defaultdict(dict))
        for key, array in state.items():
            if "." not in key:
                setattr(self.model, key, array.item())
            else:
                owner, index, name = key.split(".")
                moments[int(owner)][int(index)][name] = torch.tensor(array)
        for which, optimizer in enumerate(self._optimizers()):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(moments[which])})


class _Replay(_Part):
    model: OffPolicyAlgorithm

    def _arrays(self) -> State:
        """With optimize_memory_usage, next observations are not apart, but one row further."""
        replay = vars(self.model.replay_buffer)
        filled = None if replay["full"] else replay["pos"] + self.model.optimize_memory_usage
        return {name: replay[name][:filled] for name in _REPLAY_ARRAYS if name in replay}

    def state(self) -> State:
        replay = vars(self.model.replay_buffer)
        return self._arrays() | {name: np.array(replay[name]) for name in ("pos", "full")}

    def restore(self, state: State) -> None:
        vars(self.model.replay_buffer).update(pos=state["pos"].item(), full=state["full"].item())
        for name, array in self._arrays().items():
            array[:] = state[name]
