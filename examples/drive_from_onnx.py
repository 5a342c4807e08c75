"""Drive a plain MuJoCo model from an exported controller, with neither torch nor robotrl.

robotrl train CartSwingUp-v0 --out runs/cart
robotrl export runs/cart --out cart.onnx
python examples/drive_from_onnx.py cart.onnx envs/cart_swing_up.xml
"""

import json
import sys

import mujoco
import numpy as np
import onnxruntime

controller = onnxruntime.InferenceSession(sys.argv[1])
about = {
    key: json.loads(text) for key, text in controller.get_modelmeta().custom_metadata_map.items()
}
model = mujoco.MjModel.from_xml_path(sys.argv[2])
data = mujoco.MjData(model)
data.joint("hinge").qpos = np.pi  # hanging down

while data.time < 10:
    cart, pole = data.qpos
    sensed = {
        "cart_position": cart,
        "pole_cos": np.cos(pole),
        "pole_sin": np.sin(pole),
        "velocity": data.qvel,
    }
    obs = np.hstack([sensed[name] for name, _ in about["observation_parts"]], dtype=np.float32)
    (ctrl,) = controller.run(["ctrl"], {"obs": obs[None]})
    for name, value in zip(about["actuator_names"], ctrl[0], strict=True):
        data.actuator(name).ctrl = value
    mujoco.mj_step(model, data, round(about["control_period"] / model.opt.timestep))

print(f"The pole ends {np.degrees(np.arccos(np.cos(data.qpos[1]))):.1f} degrees from upright.")
