"""Judges an on-board controller on a robot's unmodified scene. It uses nothing of robotrl."""

import json
from collections import deque

import mujoco
import numpy as np
import onnxruntime
from mujoco.batch import Batch

NOISE = {"gyro": 0.1, "gravity": 0.03, "joint_angles": 0.01, "joint_speeds": 0.5}
SECONDS, SETTLING, STANDING = 8, 2, 4  # STANDING more episodes have a command of zero


def judge(
    onnx, scene, speed, episodes=100, seed=0, delay=0.008, mass=1, friction=None, shove=0, rough=0
):
    """Commands are uniform within the file's limits, at most `speed`, and each lasts an episode."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    controller = onnxruntime.InferenceSession(str(onnx), options)
    metadata = controller.get_modelmeta().custom_metadata_map
    about = {key: np.array(json.loads(value)) for key, value in metadata.items()}
    random, count = np.random.default_rng(seed), episodes + STANDING
    model = changed_model(scene, mass, friction, rough, random)
    joints = [model.joint(name) for name in about["joint_names"]]
    angles, speeds = [j.qposadr[0] for j in joints], [j.dofadr[0] for j in joints]
    batch = Batch(model, count, 2, persistent=True)
    qpos, qvel, torque, xmat, places = map(
        batch.bind, ("qpos", "qvel", "qfrc_applied", "xmat", "geom_xpos")
    )
    qpos[:, :2], qpos[:, angles] = random.uniform(-2, 2, (count, 2)), about["home_angles"]
    qpos[:, 2] = about["home_height"] + rough
    batch.forward()
    feet = lowest_geoms(model, places[0])
    limits = np.minimum(about["command_limits"], (speed, speed, np.inf))
    command = random.uniform(-limits, limits, (count, 3))
    command[:, :2] /= np.maximum(np.hypot(*command[:, :2].T) / speed, 1)[:, None]
    command[episodes:] = 0

    dt, step = float(about["control_period"]), model.opt.timestep
    state = np.zeros((count, controller.get_inputs()[-1].shape[1]))
    waiting = deque([about["home_angles"]] * round(delay / step))
    fell, motions, tracks = np.zeros(count, bool), [], []
    for tick in range(round(SECONDS / dt)):
        rotation = xmat[:, 1].reshape(-1, 3, 3)
        true = qvel[:, 3:6], -rotation[:, 2], qpos[:, angles], qvel[:, speeds]
        seen = {
            k: v + random.normal(0, NOISE[k], v.shape) for k, v in zip(NOISE, true, strict=True)
        }
        seen |= {"command": command, "state": state}
        targets, state = controller.run(None, {k: np.float32(v) for k, v in seen.items()})
        if shove and tick and tick % round(2 / dt) == 0:
            qvel[:, :2] += shove * np.exp(2j * np.pi * random.random((count, 1))).view(float)
        for _ in range(round(dt / step)):
            waiting.append(targets)
            wanted = (
                about["kp"] * (waiting.popleft() - qpos[:, angles]) - about["kd"] * qvel[:, speeds]
            )
            torque[:, speeds] = wanted.clip(-about["torque_limits"], about["torque_limits"])
            batch.step(~fell)
        fell |= (rotation[:, 2, 2] < 0.5) | (qpos[:, 2] < 0.5 * about["home_height"])
        if tick * dt >= SETTLING:
            level = (qvel[:, 0] + 1j * qvel[:, 1]) * np.exp(
                -1j * np.arctan2(*rotation[:, 1::-1, 0].T)
            )
            motions.append([level.real, level.imag, (rotation[:, 2] * qvel[:, 3:6]).sum(axis=1)])
            tracks.append(places[:, feet])
    error = np.mean(motions, axis=0).T - command
    followed = ~fell & (np.hypot(*error[:, :2].T) < 0.15) & (np.abs(error[:, 2]) < 0.25)
    tracks = np.array(tracks)
    figures = {"followed": followed[:episodes].mean(), "falls": fell.mean()}
    figures["speed error"] = np.median(np.hypot(*error[:episodes, :2].T))
    if (walked := ~fell[:episodes]).any() and not rough:
        figures |= gait(tracks[:, :episodes, :, 2][:, walked], dt)
        figures["feet move at rest, m"] = (
            np.ptp(tracks[:, episodes:], axis=0).max(axis=(1, 2)).mean()
        )
    return {name: round(float(value), 3) for name, value in figures.items()}


def changed_model(scene, mass, friction, rough, random):
    spec = mujoco.MjSpec.from_file(str(scene))
    if rough:
        size, bumps = (12, 12, rough, 0.1), random.random(121 * 121)
        spec.add_hfield(name="bumps", size=size, nrow=121, ncol=121, userdata=bumps)
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="bumps")
    model = spec.compile()
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ACTUATION)
    model.body_mass[:] *= mass
    model.body_inertia[:] *= mass
    if friction:
        model.geom_friction[:, 0] = model.pair_friction[:, :2] = friction
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def lowest_geoms(model, places):
    """The lowest solid geom of each body at the end of a limb that stands on the floor."""
    solid = (model.geom_contype | model.geom_conaffinity) > 0
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    geoms = sorted(np.flatnonzero(solid & (model.geom_bodyid > 0)), key=lambda g: -places[g, 2])
    low = [g for g in geoms if places[g, 2] < places[geoms[-1], 2] + 0.015]
    return list({model.geom_bodyid[g]: g for g in low}.values())


def gait(heights, dt):
    """`heights` is `(time, episodes, feet)`. A stride is a rise through 40% of the foot's range."""
    heights = heights - np.quantile(heights, 0.25, axis=0)
    lifts = np.quantile(heights, 0.95, axis=0)
    up = heights > 0.4 * lifts
    rates = (up[1:] & ~up[:-1]).sum(axis=0) / (len(heights) * dt)
    return {
        "strides a second": np.median(rates),
        "lowest foot's lift, m": np.median(lifts.min(axis=1)),
        "highest foot's lift, m": np.median(lifts.max(axis=1)),
    }
