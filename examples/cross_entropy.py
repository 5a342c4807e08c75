"""The cross-entropy method: try random weights, and move towards those that did best.

robotrl train CartPole-v1 --algo examples/cross_entropy.py:CrossEntropy
"""

import numpy as np
import torch
from pydantic import Field
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import robotrl
from robotrl.agents import deterministic_policy, play_episodes


class CrossEntropy(robotrl.Agent):
    class Settings(robotrl.Agent.Settings):
        num_envs: int = Field(4, ge=1, le=1024)  # episodes that judge each candidate
        hidden: tuple[int, ...] = ()  # a linear policy
        candidates: int = Field(24, ge=2)
        elite_share: float = Field(0.25, gt=0, le=1)
        noise: float = Field(0.5, gt=0)  # the weights' spread at the start

    default_steps = 300_000

    def __init__(self, stream, settings, seed):
        super().__init__(stream, settings, seed)
        self.policy = deterministic_policy(self)
        self.mean = parameters_to_vector(self.policy.parameters()).detach().numpy()
        self.std = np.full_like(self.mean, settings.noise)

    def iterate(self, progress):
        settings = self.settings
        tried = self.random.normal(self.mean, self.std, (settings.candidates, len(self.mean)))
        played = [self.play(weights) for weights in tried]
        ranks = np.argsort([-steps.reward.sum() for steps in played])
        elite = tried[ranks[: max(2, round(settings.elite_share * len(tried)))]]
        # A little more noise, which fades, keeps the search from stopping early.
        self.mean, self.std = elite.mean(0), elite.std(0) + 0.1 * settings.noise * (1 - progress)
        self.use(self.mean)
        if progress < 0.25:  # after that, the inputs' scale holds still
            self.policy.note(np.concatenate([steps.obs[steps.valid] for steps in played]))
        return {"spread": self.std.mean()}

    def play(self, weights):
        self.use(weights)
        return play_episodes(self.stream, self.policy, self.random).steps

    def use(self, weights):
        vector_to_parameters(torch.tensor(weights).float(), self.policy.parameters())
