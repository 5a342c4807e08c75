"""A factor on the learning rate, which keeps each round's move of the policy near a target."""

import numpy as np
import torch

from robotrl.agents.settings import PolicyGradientSettings
from robotrl.core.state import State
from robotrl.policy.distributions import Stochastic


class StepSize:
    def __init__(self, settings: PolicyGradientSettings, largest: float) -> None:
        self.factor, self._settings, self._largest = 1.0, settings, largest

    def learning_rate(self, progress: float) -> float:
        return self.factor * self._settings.learning_rate * self._settings.remaining(progress)

    @torch.no_grad()
    def adapt(self, old: Stochastic, new: Stochastic, progress: float) -> dict[str, float]:
        """Measure how far a round moved the policy. With no `target_kl`, nothing follows."""
        # The mean would be ruled by a few states with a tiny σ.
        moved = old.divergence_to(new).median().item()
        if target := self._settings.target_kl:
            wanted = target * self._settings.remaining(progress)
            change = min(max((wanted / max(moved, 1e-12)) ** 0.5, 0.5), 1.3)
            self.factor = min(max(self.factor * change, 0.01), self._largest)
        return {"entropy": old.entropy().mean().item(), "kl": moved}

    def state(self) -> State:
        return {"factor": np.array(self.factor)}

    def restore(self, state: State) -> None:
        self.factor = float(state["factor"])
