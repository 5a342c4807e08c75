"""What the frames show."""

import imageio.v3 as imageio
import mujoco
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from toys import SLIDER_XML, Steady, task_on

import robotrl
from robotrl import RobotrlError
from robotrl.core import fonts
from robotrl.scoring.trajectories import play_trajectories
from robotrl.sim import rendering
from robotrl.sim.display import Camera, Display
from robotrl.sim.poses import capture, pose_between
from robotrl.sim.simulator import Simulator
from robotrl.sim.task import Marker, View
from robotrl.sources.source import TaskSource
from robotrl.video.encoding import FPS
from robotrl.video.filming import panel_boxes
from robotrl.video.overlay import Bands, Overlay
from robotrl.video.playback import Playback

BALL_XML = """<mujoco>
  <worldbody>
    <camera name="above" pos="0 0 3"/>
    <camera name="away" pos="0 0 3" euler="180 0 0"/>
    <geom type="plane" size="2 2 1" rgba=".3 .3 .3 1"/>
    <body pos="0 0 .2"><freejoint name="free"/><geom size=".2" mass="2" rgba="0 0 1 1"/></body>
  </worldbody>
  <actuator><motor joint="free" ctrlrange="-1 1"/></actuator>
</mujoco>"""


def ball(**members):
    members = {"max_episode_steps": 25, "view": lambda self: View((0, 0, 0.3), 2, 90, 0)} | members
    return task_on(BALL_XML, **members)


def played(task):
    return play_trajectories(lambda obs: [0], TaskSource.of(task))[0]


def still(task, time=0.5, **options):
    playback = Playback.of(played(task), (120, 90), **options)
    picture = np.asarray(playback.picture(time), int)
    playback.close()
    return picture


def where(picture, channel):
    """The rows and columns of the pixels that are clearly red, green or blue."""
    return np.nonzero(picture[..., channel] > 40 + np.delete(picture, channel, -1).max(axis=-1))


def frames_of(*arguments, **options):
    return np.array(list(imageio.imiter(robotrl.record(*arguments, "a.mp4", **options))), int)


def test_the_outcome_shows_when_it_happens_and_is_held():
    task = ball(succeeded=lambda self: self.steps >= 50, max_episode_steps=99)
    frames = frames_of(lambda obs: [0], task, size=(96, 96))
    green = frames[:, 1, 80, 1] > 90
    assert green.tolist() == [False] * (FPS - 1) + [True] * (FPS + 1)


def test_slow_motion_and_no_hold_without_the_overlay():
    assert len(frames_of(lambda obs: [0], ball(), size=(16, 16), speed=0.25, overlay=False)) == 50


def test_the_overlay_hides_none_of_the_scene_and_shows_the_caption(car_run):
    def around(trajectory, time):
        bands = Bands.of((320, 240), 320, [trajectory])
        playback = Playback.of(trajectory, (320, bands.scene))
        scene = playback.picture(time)
        whole = np.asarray(Overlay(playback, bands, "title", "red", 1).around(scene, time))
        playback.close()
        assert whole.shape == (240, 320, 3) and bands.scene > 160
        assert np.array_equal(whole[bands.top :][: bands.scene], scene)
        return whole[bands.top - bands.caption : bands.top]

    around(car_run().trajectories(1, task_settings={"max_episode_steps": 2})[0], 0.2)
    captioned = played(ball(caption=lambda self: ["go on" * int(step > 5) for step in self.steps]))
    assert around(captioned, 0)[:, 20:].max() < 60 and around(captioned, 0.3)[:, 20:].max() > 200


def test_named_and_placed_cameras():
    usual = len(where(still(ball()), 2)[0])
    assert len(where(still(ball(), camera=Camera.of("away")), 2)[0]) == 0
    assert 0 < len(where(still(ball(), camera=Camera.of("above")), 2)[0]) < usual
    rows, _ = where(still(ball(), camera=Camera.of({"distance": 1, "lookat": (0, 0, 0.2)})), 2)
    assert len(rows) == pytest.approx(4 * usual, rel=0.15) and rows.mean() == pytest.approx(
        45, abs=2
    )
    with pytest.raises(RobotrlError, match="Did you mean 'above'"):
        still(ball(), camera=Camera.of("abvoe"))


def test_a_marker_reaches_from_its_start_to_its_end():
    def markers(self):
        start = np.tile([0, 0, 0.6], (self.sim.rows, 1))
        return [Marker(start, start + np.outer(self.steps / 50, (1, 0, 0)), width=0.04)]

    _, columns = where(still(ball(markers=markers)), 1)
    per_metre = 45 / (2 * np.tan(np.radians(22.5)))
    assert (columns.min(), columns.max()) == pytest.approx((60, 60 + 0.5 * per_metre), abs=3)


def test_a_resting_balls_contact_force_is_its_weight():
    def setup(self):
        self.sim.parameter("opt.gravity")[:] = 0, 0, -9.81 / 2

    task = ball(setup=setup)
    (arrow,) = Display(Simulator(task()).task).contact_forces(played(task).poses.at(-1))
    assert arrow["end"] - arrow["start"] == pytest.approx([0, 0, 0.5], abs=0.01)
    assert len(where(still(task, forces=True), 0)[0]) > len(where(still(task), 0)[0]) == 0


def test_a_rows_own_parameters_are_drawn_as_they_change_and_beside_scenery():
    def update(self, rows):
        self.sim.parameter("geom_rgba")[:, 1, :3] = np.eye(3)[(self.steps > 9).astype(int)]

    def decorate(self, spec):  # this takes the ball's id
        spec.worldbody.add_geom(size=(0.1, 0, 0), pos=(0.6, 0, 0.2), rgba=(0, 0, 1, 1))

    task = ball(update=update, decorate=decorate)
    for time, colour in (0, 0), (0.5, 1):
        picture = still(task, time)
        assert where(picture, colour)[1].mean() == pytest.approx(60, abs=2)
        assert where(picture, 2)[1].mean() > 85


def test_a_dense_mesh_is_thinned_only_where_no_pixel_shows_it(monkeypatch):
    def decorate(self, spec):
        mesh = spec.add_mesh(name="dense", scale=(0.3, 0.3, 0.3))
        mesh.make_supersphere(80, 1, 1)
        shape = {"type": mujoco.mjtGeom.mjGEOM_MESH, "meshname": "dense", "rgba": (1, 0, 0, 1)}
        spec.worldbody.add_geom(pos=(0.5, 0, 0.4), contype=0, conaffinity=0, **shape)

    task = Simulator(ball(decorate=decorate)()).task
    uploaded, context = [], mujoco.MjrContext
    monkeypatch.setattr(
        mujoco, "MjrContext", lambda m, font: uploaded.append(m.mesh_facenum[0]) or context(m, font)
    )
    pictures = []
    for cell in rendering._CELL_PIXELS, 0:
        monkeypatch.setattr(rendering, "_CELL_PIXELS", cell)
        pictures.append(rendering.Renderer(task, (120, 90)).render(capture(task).at(0)).astype(int))
    assert uploaded[0] < uploaded[1] / 2 and np.abs(pictures[0] - pictures[1]).mean() < 1


def test_panels_have_their_own_colours_and_can_be_cut_apart(tmp_path):
    policies = dict.fromkeys("ab", lambda obs: [0])
    video = robotrl.record(policies, task_on(SLIDER_XML, max_episode_steps=2), "a.mp4")
    for box, channel in zip(panel_boxes(2, (480, 360)), (2, 0), strict=True):
        frame = imageio.imread(video.crop(box, tmp_path / "part.mp4"), index=0)
        assert frame.shape == (360, 478, 3) and frame[10, 4].argmax() == channel
        assert frame[10, 4].max() > 180


def drawing(picture, **members):
    members |= {"render_mode": "rgb_array", "render": lambda self: picture}
    return type("Drawing", (Steady,), members)


@pytest.mark.parametrize(
    "picture",
    [np.full((9, 9, 3), 0.5), np.full((9, 9, 4), 128.0), np.full((9, 9), 128), [[[128] * 3]]],
)
def test_a_foreign_envs_pixels_in_any_usual_form_and_at_its_own_dt(picture):
    frames = frames_of(lambda obs: [0], drawing(picture, dt=0.2), size=(16, 16), overlay=False)
    assert len(frames) == FPS and np.abs(frames - 128).max() < 4


@pytest.mark.parametrize("picture", [None, "text", np.zeros((2, 9, 9, 3))])
def test_a_foreign_env_that_gives_no_pixels_is_named(picture):
    with pytest.raises(RobotrlError, match=r"Drawing.render\(\) must return pixels"):
        frames_of(lambda obs: [0], drawing(picture))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("needs", "task", "actions", "camera"),
    [
        ("shimmy", "dm_control/cartpole-swingup-v0", 1, "lookatcart"),
        ("Box2D", "BipedalWalker-v3", 4, None),
    ],
)
def test_other_simulators_are_filmed(needs, task, actions, camera):
    pytest.importorskip(needs)
    options = {"size": (64, 48), "speed": 5, "overlay": False, "episode": 2, "camera": camera}
    source = TaskSource.of(task, {"max_episode_steps": 30})
    frames = frames_of(lambda obs: np.ones(actions, np.float32), source, **options)
    assert np.abs(frames[-1] - frames[0]).max() > 50


def test_a_name_gets_a_font_that_has_its_letters(monkeypatch):
    from matplotlib.font_manager import fontManager

    letter, pen, builder = "\U0003fff0", TTGlyphPen(None), FontBuilder(100)  # in no real font
    assert fonts.legible(f"a{letter} π") == "a\\U0003fff0 π"
    pen.moveTo((0, 0)), pen.lineTo((0, 99)), pen.lineTo((99, 0)), pen.closePath()
    builder.setupGlyphOrder([".notdef", "sign"])
    builder.setupCharacterMap({ord(letter): "sign"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "sign": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (9, 0), "sign": (100, 0)})
    builder.setupHorizontalHeader(ascent=100)
    builder.setupNameTable({"familyName": "Rare", "styleName": "Regular"})
    builder.setupOS2(), builder.setupPost(), builder.save("rare.ttf")
    monkeypatch.setattr(fontManager, "ttflist", list(fontManager.ttflist))
    fontManager.addfont("rare.ttf")
    fonts._installed.cache_clear(), fonts._font_with.cache_clear()
    assert fonts.legible(letter) == letter and fonts.families_for(letter) == ["DejaVu Sans", "Rare"]
    assert fonts.font_for(letter, 20).getlength(letter) == 20
    fonts._installed.cache_clear(), fonts._font_with.cache_clear()


@pytest.mark.parametrize(("metres", "shown"), [(2.0, 0.5), (40.0, 0.0)])
def test_a_mocap_body_glides_unless_it_moves_by_more_than_its_size(metres, shown):
    simulator = Simulator(TaskSource.of("CliffRace-v0").task())
    before, ghost = capture(simulator.task).at(0), simulator.model.body("ghost").mocapid[0]
    after = before._replace(mocap_pos=before.mocap_pos + np.array([metres, 0, 0]))
    between = pose_between(simulator.model, before, after, 0.25)
    assert (between.mocap_pos - before.mocap_pos)[ghost, 0] == pytest.approx(shown)
