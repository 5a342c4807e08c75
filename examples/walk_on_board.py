"""Drives a robot's unmodified scene from its on-board controller, with neither torch nor robotrl.

python walk_on_board.py go1.onnx unitree_go1/scene.xml [FORWARD LEFT TURN]
"""

import json
import sys

import mujoco
import numpy as np
import onnxruntime

controller = onnxruntime.InferenceSession(sys.argv[1])
about = {k: json.loads(v) for k, v in controller.get_modelmeta().custom_metadata_map.items()}
kp, kd, limits = (np.array(about[name]) for name in ("kp", "kd", "torque_limits"))
command = [float(number) for number in sys.argv[3:]] or [0.5, 0, 0]

model = mujoco.MjModel.from_xml_path(sys.argv[2])
model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ACTUATION)  # we apply the torques
data = mujoco.MjData(model)
angles = [model.joint(name).qposadr[0] for name in about["joint_names"]]
speeds = [model.joint(name).dofadr[0] for name in about["joint_names"]]
data.qpos[2], data.qpos[angles] = about["home_height"], about["home_angles"]
mujoco.mj_forward(model, data)

state = np.zeros(controller.get_inputs()[-1].shape[1])
while data.time < 10:
    readings = {
        "gyro": data.qvel[3:6],
        "gravity": -data.xmat[1].reshape(3, 3)[2],
        "joint_angles": data.qpos[angles],
        "joint_speeds": data.qvel[speeds],
        "command": command,
        "state": state,
    }
    (targets,), (state,) = controller.run(None, {k: np.float32([v]) for k, v in readings.items()})
    for _ in range(round(about["control_period"] / model.opt.timestep)):
        torque = kp * (targets - data.qpos[angles]) - kd * data.qvel[speeds]
        data.qfrc_applied[speeds] = torque.clip(-limits, limits)
        mujoco.mj_step(model, data)

print("After 10 s it is {:.1f} m ahead, {:.1f} m left and {:.2f} m high.".format(*data.qpos[:3]))
