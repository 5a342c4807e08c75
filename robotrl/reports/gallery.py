"""The clips and pictures that a report shows of one task."""

from collections.abc import Sequence
from pathlib import Path

import pydantic

from robotrl.policy.policy import Policy
from robotrl.reports import plots
from robotrl.scoring.trajectories import Trajectory, play_trajectories
from robotrl.sources.source import TaskSource
from robotrl.video.filming import film

Cast = Sequence[tuple[str, Policy]]

EPISODES = 16  # the best, the typical and the worst are picked from this many
_MAPPED_STARTS, _LONGEST_SECONDS = 4, 30.0
_SIZE, _PANEL = (560, 420), (400, 300)


class Clip(pydantic.BaseModel):
    name: str  # of the video, without ".mp4"; its poster is the same with ".jpg"
    title: str
    caption: str
    traces: str | None = None  # the picture that goes with it


class Gallery(pydantic.BaseModel):
    clips: list[Clip] = []
    map: str | None = None


def draw_map(source: TaskSource, cast: Cast, seed: int, folder: Path) -> str | None:
    if not plots.has_map(source.task_class):
        return None
    trajectories = [
        (name, play_trajectories(policy, source, _MAPPED_STARTS, seed)) for name, policy in cast
    ]
    plots.plot_map(trajectories, folder / "map.png")
    return "map.png"


def film_clips(
    source: TaskSource, entries: Cast, stages: Cast, seed: int, folder: Path
) -> list[Clip]:
    """`entries` starts with the leader, and `stages` are its policies over training."""
    leader, policy = entries[0]
    clips = []
    for name, title, cast, caption in (
        ("side_by_side", "Side by side", entries, "Each entry's median seed, from the same start."),
        ("stages", "Before and after", stages, f"{leader} from one start, as it was training."),
    ):
        if len(cast) > 1:
            trajectories = [
                (label, play_trajectories(each, source, 1, seed)[0]) for label, each in cast
            ]
            _film(trajectories, folder / name, panel=_PANEL)
            clips.append(Clip(name=name, title=title, caption=caption))
    ranked = play_trajectories(policy, source, EPISODES, seed)
    ranked.sort(key=lambda trajectory: trajectory.episode.total_reward)
    for name, rank in {"typical": EPISODES // 2, "best": -1, "worst": 0}.items():
        trajectory, title, traces = ranked[rank], f"{name.capitalize()} episode", f"{name}.png"
        seconds = _film([(leader, trajectory)], folder / name, panel=_SIZE)
        plots.plot_traces(trajectory, seconds, folder / traces)
        result = f"{trajectory.episode.outcome}, return {trajectory.episode.total_reward:,.1f}"
        caption = f"{leader}, of {EPISODES} episodes: {result}."
        clips.append(Clip(name=name, title=title, caption=caption, traces=traces))
    return clips


def _film(trajectories: list[tuple[str, Trajectory]], stem: Path, panel: tuple[int, int]) -> float:
    """Write a clip and its poster, and return its length in seconds."""
    video = film(trajectories, stem.with_suffix(".mp4"), panel=panel, longest=_LONGEST_SECONDS)
    return video.save_poster(stem.with_suffix(".jpg"))
