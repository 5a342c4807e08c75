from robotrl.experience.stream import EnvStream
from robotrl.runs.config import RunConfig


def agent_from(task, algo, **values):
    """The agent that a run with these settings would start with."""
    config = RunConfig.of(task, algo, values)
    stream = EnvStream(config.source.vector_env(config.settings.num_envs, threads=1))
    stream.reset(seed=0)
    return config.algorithm.agent(stream, config.settings, seed=0)
