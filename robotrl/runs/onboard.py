"""A controller that a robot's loop calls with its readings, knowing nothing of the task."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from robotrl.core.errors import RobotrlError, import_extra
from robotrl.core.files import write_atomically
from robotrl.policy.network import PolicyNetwork
from robotrl.policy.policy import Policy
from robotrl.robots.gait import COMMAND, FELT_SPEED, STATE_SIZE, Gait
from robotrl.runs.export import check_suffix, traced
from robotrl.runs.folder import RunRecord
from robotrl.runs.robot_io import Controls, RobotIO, WalkingIO


class _FromParts(nn.Module):
    """Any task's controller. Its state is whether it has started, and what it has seen."""

    def __init__(self, network: PolicyNetwork, io: RobotIO) -> None:
        super().__init__()
        self.network, self.io = network, io
        self.size, self.past = (
            sum(size for _, size in io.observation_parts),
            io.observation_history - 1,
        )
        self.inputs = dict(io.observation_parts) | {"state": 1 + self.past * self.size}
        target = "joint_targets" if io.servos else "ctrl"
        self.outputs = ["action", *[target] * bool(io.controls), "next_state"]

    def act(self, parts: list[Tensor], state: Tensor) -> tuple[Tensor, Tensor]:
        now, started, before = torch.cat(parts, 1), state[:, :1], state[:, 1:]
        if self.past:  # at the start, the past is as the present
            now = torch.cat([torch.where(started > 0, before, now.repeat(1, self.past)), now], 1)
        next_state = torch.ones_like(started)
        if self.past:
            next_state = torch.cat([next_state, now[:, self.size :]], 1)
        shape = self.network.spec.observations.shape
        return self.network(now.reshape(-1, *shape)).float(), next_state

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        action, next_state = self.act([*inputs[:-1]], inputs[-1])
        controls = [_controls(self.io.controls, action)] if self.io.controls else []
        return action, *controls, next_state


class _Walker(nn.Module):
    """Does what `Walking.observe` and `Walking.act` do. It keeps the gait and the last action."""

    def __init__(self, network: PolicyNetwork, io: RobotIO, walking: WalkingIO) -> None:
        super().__init__()
        self.policy, self.controls = _FromParts(network, io), walking.controls
        self.names = [name for name, _ in io.observation_parts]
        gait = {k: torch.tensor(v) if isinstance(v, list) else v for k, v in walking.gait.items()}
        self.gait = Gait._make(gait[name] for name in Gait._fields)
        self.home = torch.tensor(self.controls.offset)
        self.moved = torch.tensor(self.controls.matrix).argmax(1)
        self.sizes = [STATE_SIZE, len(self.moved), self.policy.inputs["state"]]
        joints = dict.fromkeys(("joint_angles", "joint_speeds"), len(self.home))
        self.inputs = {"gyro": 3, "gravity": 3} | joints | {"command": 3, "state": sum(self.sizes)}
        self.outputs = ["joint_targets", "next_state"]
        self.limits = torch.tensor(walking.command_limits)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        gyro, gravity, angles, speeds, command, state = inputs
        gait, last_action, seen = state.split(self.sizes, 1)
        gait = self.gait.advance(gait, command.clamp(-self.limits, self.limits), torch)
        parts = {
            "gyro": gyro,
            "gravity": gravity,
            "joint_angles": (angles - self.home)[:, self.moved],
            "joint_speeds": speeds[:, self.moved],
            "last_action": last_action,
            "command": gait[:, COMMAND],
            "clock": self.gait.clock(gait, torch),
            "felt_speed": gait[:, FELT_SPEED],
        }
        action, seen = self.policy.act([parts[name] for name in self.names], seen)
        steps, gait = self.gait.step(gait, gyro, gravity, speeds, torch)
        targets = _controls(self.controls, (action + last_action) / 2) + steps
        return targets, torch.cat([gait, action, seen], 1)


def _controls(controls: Controls, action: Tensor) -> Tensor:
    offset, matrix, low, high = (torch.tensor(values) for _, values in controls)
    return (offset + action @ matrix).clamp(low, high)


def export_onboard(policy: Policy, path: Path, record: RunRecord) -> Path:
    check_suffix(path)
    runtime = import_extra("onnxruntime", "onnx")
    if not (io := record.interface):
        raise RobotrlError(
            f"An on-board controller needs a robotrl.Task, and {record.task.name} is a plain "
            "Gymnasium env. Export it without --onboard."
        )
    module = (
        _Walker(policy.network, io, io.walking) if io.walking else _FromParts(policy.network, io)
    )
    if taken := {name for name, _ in io.observation_parts} & {"state", *module.outputs}:
        raise RobotrlError(f"The controller has a tensor {taken.pop()!r}: rename that observation.")
    metadata = {"task": record.task.name, "control_period": io.control_period}
    metadata |= io.servos.model_dump() if io.servos else {}
    metadata |= io.model_dump(include={"action_names", "actuator_names"})
    metadata |= (
        io.walking.model_dump(include={"home_height", "command_limits"}) if io.walking else {}
    )

    random = np.random.default_rng(0)
    samples = {
        name: random.normal(0, 0.3, (64, size)).astype("f4") for name, size in module.inputs.items()
    }
    content = traced(module, [*samples.values()], [*samples], module.outputs, metadata)
    with torch.no_grad():
        wanted = module(*map(torch.from_numpy, samples.values()))
    exported = runtime.InferenceSession(content).run(None, samples)
    agree = [
        np.isclose(a, b, 1e-3, 1e-3).all(axis=1) for a, b in zip(exported, wanted, strict=True)
    ]
    # Where two options of a grid tie, rounding may pick either.
    if np.all(agree, axis=0).mean() < (0.9 if policy.spec.actions.levels else 1):
        raise RobotrlError("The export differs from the policy, so it was not written.")
    write_atomically(path, content)
    return path
