"""The seam between envs and agents: any vector env as a stream of transitions."""
