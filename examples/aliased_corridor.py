"""Where states look alike, a stochastic policy can beat every deterministic one.

The goal is the middle one of five cells, and the agent starts in any other. All cells look the
same. A policy that always steps left, or always right, never arrives from half of the starts.
"""

import gymnasium
import numpy as np

import robotrl


class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(2)  # left, right

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.steps = self.np_random.choice([0, 1, 3, 4]), 0
        return 0, {}

    def step(self, action):
        self.cell, self.steps = np.clip(self.cell + 2 * action - 1, 0, 4), self.steps + 1
        arrived = bool(self.cell == 2)
        return 0, -1.0, arrived, self.steps == 30, {"is_success": arrived}


run = robotrl.train(Corridor, "reinforce", steps=20_000, out="runs/corridor")
results = {
    "always left": robotrl.evaluate(lambda obs: 0, Corridor, 400),
    "always right": robotrl.evaluate(lambda obs: 1, Corridor, 400),
    "learned, stochastic": run.evaluate(400, deterministic=False),
}
for name, result in results.items():
    print(f"{name}: return {result.mean_return:.1f}, arrives {result.success_rate:.0%}")
