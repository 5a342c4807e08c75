import multiprocessing
import os
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import gymnasium
import imageio.v3 as imageio
import numpy as np
import pytest
from toys import QUICK, SLIDER_XML, python, task_on

import robotrl
from robotrl import RobotrlError
from robotrl.scoring.trajectories import play_trajectories
from robotrl.sim.opengl import make_context
from robotrl.sources.source import TaskSource
from robotrl.video.encoding import FPS, write_video
from robotrl.video.filming import HOLD_SECONDS
from robotrl.video.playback import AFTERMATH_SECONDS, Playback

SHORT = {"task_settings": {"max_episode_steps": 4}}


def frames_of(path):
    return np.array(list(imageio.imiter(path)))


def test_a_clip_lasts_as_long_as_its_episode_and_suits_browsers():
    video = robotrl.record(
        lambda obs: [0.3], task_on(SLIDER_XML, max_episode_steps=77), "a.mp4", size=(101, 62)
    )
    about, content = imageio.immeta(video), video.read_bytes()
    assert abs(len(frames_of(video)) / about["fps"] - 77 * 0.02 - HOLD_SECONDS) <= 1 / FPS
    assert (about["codec"], about["size"]) == ("h264", (102, 62)) and about["pix_fmt"].startswith(
        "yuv420p"
    )
    assert content.index(b"moov") < content.index(b"mdat")
    assert video._repr_html_().startswith('<video controls src="data:video/mp4;base64,AAAA')


def test_a_gif_plays_at_the_same_speed(car_run):
    video = car_run().record("a.gif", size=(96, 72), overlay=False, **SHORT)
    assert len(frames_of(video)) * imageio.immeta(video)["duration"] == 400


def test_full_hd_needs_no_change_to_the_model():
    video = robotrl.record(
        lambda obs: [0], task_on(SLIDER_XML, max_episode_steps=2), "a.mp4", size=(1920, 1080)
    )
    assert imageio.immeta(video)["size"] == (1920, 1080)


def test_a_fall_is_filmed_on_and_its_outcome_shown():
    (trajectory,) = play_trajectories(lambda obs: [1, 1], TaskSource.of("CliffCar-v0"))
    assert (
        trajectory.episode.outcome == "failure" and trajectory.poses.subject[-1, 2] < 0.4
    )  # not the next start
    playback = Playback.of(trajectory, (160, 120))
    assert 2 <= playback.seconds - trajectory.seconds < AFTERMATH_SECONDS  # until it would sink
    red, green, blue = np.asarray(playback.picture(playback.seconds), int).T
    assert ((red > 2 * green) & (red > 2 * blue)).sum() >= 3  # the car is still in the picture
    assert playback.speed(trajectory.seconds + 2) > 18
    playback.close()
    frames = frames_of(
        robotrl.record(lambda obs: [1, 1], "CliffCar-v0", "a.mp4", size=(160, 120))
    ).astype(int)
    banner = frames[:, 1, 70:90].mean(axis=1)
    assert banner[-1, 0] - banner[-1, 2] > 80 > banner[0, 0] - banner[0, 2]


def test_runs_side_by_side_share_a_start_and_get_a_new_file(car_run):
    runs = [car_run("ppo"), car_run("dqn")]
    first, second = (
        robotrl.record_runs(runs, size=(258, 96), overlay=False, **SHORT) for _ in range(2)
    )
    assert (first.as_posix(), second.as_posix()) == (
        "videos/ppo_vs_dqn.mp4",
        "videos/ppo_vs_dqn-2.mp4",
    )
    start = frames_of(first)[0].astype(int)
    assert np.abs(start[:, :128] - start[:, 130:]).mean() < 6 < start.std()


def test_the_agents_view_and_the_futures_are_drawn():
    run = robotrl.train("CliffCarPixels-v0", steps=1, quiet=True, **QUICK["ppo"])
    inset = frames_of(run.record("a.mp4", size=(320, 240), **SHORT))[0, 42:80, 254:310].astype(int)
    assert np.ptp(inset, axis=-1).mean() < 6 and inset.std() > 40  # grey, with road and sea
    plain, planned = (
        frames_of(run.record("a.mp4", size=(320, 240), overlay=False, lookahead=choice, **SHORT))[0]
        for choice in (False, True)
    )
    assert (np.abs(plain.astype(int) - planned).max(axis=-1) > 60).sum() > 20


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_foreign_env_is_filmed_by_its_own_renderer():
    video = robotrl.record(lambda obs: [0, 0], "gymnasium:Reacher-v5", "a.mp4", size=(96, 96))
    assert len(frames := frames_of(video)) == FPS * (1 + HOLD_SECONDS) and frames.std() > 10


def test_memory_does_not_grow_with_length():
    def peak(count):
        tracemalloc.start()
        write_video(
            Path("a.mp4"), (np.full((64, 64, 3), at % 256, np.uint8) for at in range(count))
        )
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(10_000) - peak(100) < 5e6  # the frames themselves come to 120 MB


def test_a_failed_recording_keeps_the_old_file():
    def frames():
        yield np.zeros((32, 32, 3), np.uint8)
        raise KeyboardInterrupt

    Path("a.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_video(Path("a.mp4"), frames())
    time.sleep(0.3)  # an ffmpeg that was left running would write its file by now
    assert [path.name for path in Path().iterdir()] == ["a.mp4"]
    assert Path("a.mp4").read_text() == "old"


def test_renderers_do_not_disturb_each_other():
    first, second = (
        gymnasium.make(f"robotrl/{name}", render_mode="rgb_array", width=96, height=64)
        for name in ("CartSwingUp-v0", "ArmPush-v0")
    )
    first.reset(seed=0), second.reset(seed=0)
    alone = first.render()
    other = second.render()
    assert np.array_equal(first.render(), alone)
    first.close()
    assert np.array_equal(second.render(), other) and other.std() > 10
    second.close()


def test_it_works_headless_after_mujoco_was_imported():
    bare = {
        name: value for name, value in os.environ.items() if name not in ("DISPLAY", "MUJOCO_GL")
    }
    code = """import mujoco, gymnasium, robotrl
env = gymnasium.make("robotrl/CliffCar-v0", render_mode="rgb_array")
env.reset()
print(env.render().std() > 10)"""
    assert python(code, env=bare).strip() == "True"


def test_without_opengl_the_message_names_the_package(car_run, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "egl")
    no_driver = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": "none.json"}
    command = [sys.executable, "-m", "robotrl", "record", car_run().path]
    done = subprocess.run(command, env=no_driver, capture_output=True, text=True)
    assert (
        done.returncode == 2
        and "apt install libegl1" in done.stderr
        and "Traceback" not in done.stderr
    )


def test_glfw_without_a_display_is_explained(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "glfw")
    for name in "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(RobotrlError, match=r"no display.*try it unset"):
        robotrl.record(lambda obs: [0], task_on(SLIDER_XML, max_episode_steps=2), "a.mp4")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_worker_forked_after_drawing_is_told_so_and_does_not_hang():
    env = gymnasium.make("robotrl/CartSwingUp-v0", render_mode="rgb_array", width=32, height=32)
    env.reset()
    env.render()

    def work():
        for draw in env.render, lambda: make_context(16, 16):
            with pytest.raises(RobotrlError, match="spawn"):
                draw()
        env.close()

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(20)
    assert worker.exitcode == 0 and env.render().std() > 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_a_full_disk_is_an_error_and_keeps_the_old_file(name):
    Path(name).write_text("old")

    def frames():
        (partial,) = Path().glob(".partial*")
        partial.unlink()
        partial.symlink_to("/dev/full")
        yield from np.random.default_rng(0).integers(256, size=(20, 64, 64, 3), dtype=np.uint8)

    with pytest.raises(RobotrlError, match="No space left"):
        write_video(Path(name), frames())
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sead": 1}, "Did you mean 'seed'"),
        ({"episode": -1}, "episode must be from 0"),
        ({"episode": 1, "failure": True}, "not both"),
        ({"speed": 0}, "speed must be"),
        ({"camera": "side"}, "no 'side'"),
        ({"camera": {"azimut": 3}}, "Did you mean 'azimuth'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(RobotrlError, match=message):
        robotrl.record(
            lambda obs: [0], task_on(SLIDER_XML, max_episode_steps=2), "a.mp4", **options
        )


@pytest.mark.parametrize(
    ("path", "size", "message"),
    [("a.avi", None, ".mp4 or .gif"), ("a.mp4", (10**5, 10**5), "4096"), ("a.mp4", (0, 9), "16")],
)
def test_bad_requests_are_refused(car_run, path, size, message):
    with pytest.raises(RobotrlError, match=message):
        car_run().record(path, size=size)
