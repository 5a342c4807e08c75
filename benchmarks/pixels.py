"""Q-learning from camera frames, ours and SB3's, with the same convolutions, grid and steps."""

from common import SEEDS, final_results, show

show(
    "CliffCarPixels",
    final_results([("CliffCarPixels-v0", algo, {}) for algo in ("dqn", "sb3-dqn")], SEEDS[:2]),
)
