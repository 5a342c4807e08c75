"""The clips and the map that a report shows of one task."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pydantic

from robotrl.policy.policy import Policy
from robotrl.reports import plots
from robotrl.scoring.trajectories import Trajectory, play_trajectories
from robotrl.sources.source import TaskSource
from robotrl.video.encoding import Recording
from robotrl.video.filming import film, panel_boxes

_CANDIDATES = 16  # the best, the typical and the worst episode are picked from this many
_ALIKE = 0.1  # episodes that end alike, with returns within this share, are not both shown
_MAPPED_STARTS = 4
_LONGEST_SECONDS, _LONGEST_FAILURE = 30.0, 120.0
_SIZE, _PANEL = (560, 420), (400, 300)


class Shown(NamedTuple):
    """A policy, as pictures name and colour it."""

    title: str
    colour: str
    policy: Policy


class Lineup(NamedTuple):
    """Whom to film."""

    entries: Sequence[Shown]  # the leader first
    stages: Sequence[Shown]  # the leader over its training, from the untrained policy on
    failure: tuple[Shown, int] | None  # a policy, and a test episode in which it fails


class Clip(pydantic.BaseModel):
    name: str  # of the video, without ".mp4"; its poster is the same with ".jpg"
    title: str
    caption: str
    traces: str | None = None  # the picture that goes with it
    panels: list[str] = []  # their titles; each is also a clip, NAME-0 and so on, for a phone


class Gallery(pydantic.BaseModel):
    clips: list[Clip] = []
    map: str | None = None
    filmed: list[tuple[str, int]] = []  # entries and seeds
    remark: str = ""  # why it is not whole, if it is not


def draw_map(source: TaskSource, policies: Sequence[Shown], seed: int, folder: Path) -> str | None:
    if not plots.has_map(source.task_class):
        return None
    paths = [
        (title, colour, play_trajectories(policy, source, _MAPPED_STARTS, seed))
        for title, colour, policy in policies
    ]
    plots.plot_map(paths, folder / "map.png")
    return "map.png"


def film_clips(
    source: TaskSource, lineup: Lineup, episodes: int, seed: int, folder: Path
) -> list[Clip]:
    """`episodes` and `seed` are those of the test starts."""
    leader, clips = lineup.entries[0], []
    for name, title, caption, policies in (
        ("side_by_side", "Side by side", "Each entry's median seed", lineup.entries),
        ("stages", "Before and after", f"{leader.title}, as it was training", lineup.stages),
    ):
        if len(policies) > 1:
            _film_together(source, policies, seed, folder / name)
            caption, panels = f"{caption}, from one start.", [each.title for each in policies]
            clips.append(Clip(name=name, title=title, caption=caption, panels=panels))

    played = play_trajectories(leader.policy, source, min(episodes, _CANDIDATES), seed)
    played.sort(key=lambda trajectory: trajectory.episode.total_reward)
    candidates = [("typical", leader, played[len(played) // 2])]
    if lineup.failure:
        who, number = lineup.failure
        (failure,) = play_trajectories(who.policy, source, 1, seed, first=number)
        candidates.append(("failed", who, failure))
    candidates += [("worst", leader, played[0]), ("best", leader, played[-1])]
    shown: list[Trajectory] = []
    for name, who, trajectory in candidates:
        if not any(_alike(trajectory, other) for other in shown):
            shown.append(trajectory)
            clips.append(_film_episode(name, who, trajectory, len(played), folder))
    return clips


def _alike(first: Trajectory, second: Trajectory) -> bool:
    one, other = first.episode, second.episode
    gap = abs(one.total_reward - other.total_reward)
    return one.outcome == other.outcome and gap <= _ALIKE * abs(other.total_reward)


def _film_together(source: TaskSource, policies: Sequence[Shown], seed: int, stem: Path) -> None:
    titled = [(each.title, play_trajectories(each.policy, source, 1, seed)[0]) for each in policies]
    colours = [each.colour for each in policies]
    video = film(
        titled, stem.with_suffix(".mp4"), panel=_PANEL, longest=_LONGEST_SECONDS, colours=colours
    )
    _save_poster(video)
    for at, box in enumerate(panel_boxes(len(policies), _PANEL)):
        _save_poster(video.crop(box, stem.with_name(f"{stem.name}-{at}.mp4")))


def _film_episode(name: str, who: Shown, trajectory: Trajectory, among: int, folder: Path) -> Clip:
    episode, task = trajectory.episode, trajectory.source.task_class
    longest = _LONGEST_FAILURE if episode.outcome == "failure" else _LONGEST_SECONDS
    video = film([(who.title, trajectory)], folder / f"{name}.mp4", panel=_SIZE, longest=longest)
    plots.plot_traces(trajectory, _save_poster(video), folder / f"{name}.png")
    ending = {
        "success": "succeeded",
        "failure": task.failure_label if task else "failed",
        "timeout": "ran into the time limit",
    }.get(episode.outcome, episode.outcome)
    return Clip(
        name=name,
        title="A failure" if name == "failed" else f"{name.capitalize()} episode of {among}",
        caption=f"{who.title}, test episode {trajectory.number}: {ending} after "
        f"{trajectory.seconds:,.1f} s, with a return of {episode.total_reward:,.1f}.",
        traces=f"{name}.png",
    )


def _save_poster(video: Recording) -> float:
    """Returns the video's seconds."""
    return video.save_poster(video.with_suffix(".jpg"))
