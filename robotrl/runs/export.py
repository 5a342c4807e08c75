"""A policy as one ONNX file, which runs with neither torch nor robotrl."""

import dataclasses
import json
import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from robotrl.core.errors import RobotrlError, import_extra
from robotrl.core.files import write_atomically
from robotrl.policy.network import PolicyNetwork
from robotrl.policy.normalizer import Normalizer
from robotrl.policy.policy import Policy
from robotrl.runs.folder import RunRecord
from robotrl.runs.robot_io import Controls

_TOLERANCE = 1e-4  # of an action's range; float32 sums taken in another order stay well inside it


class _Controller(nn.Module):
    """Raw observations to the action and, where the task's map is known, to the controls."""

    def __init__(self, network: PolicyNetwork, controls: Controls | None) -> None:
        super().__init__()
        self.network = network
        self.controls = controls and {name: torch.tensor(value) for name, value in controls}

    def forward(self, obs: Tensor) -> tuple[Tensor, ...]:
        action = self.network(obs)
        if not (known := self.controls):
            return (action,)
        return action, (known["offset"] + action @ known["matrix"]).clamp(
            known["low"], known["high"]
        )


def export(policy: Policy, path: Path, record: RunRecord) -> Path:
    check_suffix(path)
    runtime = import_extra("onnxruntime", "onnx")
    controls = record.interface.controls if record.interface else None
    samples = sample_observations(policy)
    content = traced(
        _Controller(policy.network, controls),
        [samples[:2]],
        ["obs"],
        ["action", "ctrl"] if controls else ["action"],
        _metadata(policy, record),
    )
    _check(policy, samples, runtime.InferenceSession(content).run(["action"], {"obs": samples})[0])
    write_atomically(path, content)
    return path


def check_suffix(path: Path) -> None:
    if path.suffix.lower() != ".onnx":
        raise RobotrlError(f"An export's name must end in .onnx, and '{path}' does not.")


def traced(
    module: nn.Module,
    examples: Sequence[np.ndarray | Tensor],
    input_names: Sequence[str],
    output_names: Sequence[str],
    metadata: Mapping[str, object],
) -> bytes:
    """The content of an ONNX file that computes `module`, with each of `metadata` as JSON.

    Every input's first axis is the batch, which must have 2 rows or more in `examples`.
    """
    import_extra("onnxscript", "onnx")
    inputs = tuple(map(torch.as_tensor, examples))
    shapes = torch.export.ShapesCollection()
    batch = torch.export.Dim("batch")
    for tensor in inputs:
        shapes[tensor] = {0: batch}
    # The exporter chatters about optional packages and its own deprecations.
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module.eval(),
                inputs,
                input_names=input_names,
                output_names=output_names,
                dynamic_shapes=shapes.dynamic_shapes(module, inputs),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise RobotrlError(f"torch cannot export this network to ONNX: {cause}") from error
    finally:
        logger.setLevel(level)
    assert program
    model = program.model_proto
    graph: Any = model.graph
    for item in graph, *graph.node, *graph.input, *graph.output, *graph.value_info:
        del item.metadata_props[:]  # stack traces, with the paths of this machine
    for name, value in metadata.items():
        model.metadata_props.add(key=name, value=json.dumps(value))
    return model.SerializeToString()


def _metadata(policy: Policy, record: RunRecord) -> dict[str, object]:
    metadata: dict[str, object] = {
        "task": record.task.name,
        "algo": record.algo,
        "observation_layout": dataclasses.asdict(policy.spec.observations),
        "action_layout": dataclasses.asdict(policy.spec.actions),
    }
    return metadata | (record.interface.model_dump() if record.interface else {})


def sample_observations(policy: Policy, count: int = 256) -> np.ndarray:
    """From ordinary ones up to ones that saturate the normaliser and the actions."""
    random, shape = np.random.default_rng(0), (count, *policy.spec.observations.shape)
    if not isinstance(normalizer := policy.network.normalizer, Normalizer):
        return random.integers(256, size=shape, dtype=np.uint8)
    spread = np.geomspace(0.1, 30, count)[:, None] * normalizer.variance.sqrt().numpy()
    return (normalizer.mean.numpy() + spread * random.standard_normal(shape)).astype(np.float32)


def _check(policy: Policy, samples: np.ndarray, exported: np.ndarray) -> None:
    layout = policy.spec.actions
    error = np.abs(exported - policy.act(samples)).reshape(len(samples), -1)
    wrong = (error > _TOLERANCE * np.subtract(layout.high, layout.low)).any(axis=1)
    if layout.levels:  # where two options tie, rounding may pick either
        with torch.no_grad():
            scores = policy.network.distribution(policy.network.inputs(samples))[0]
        best = scores.sort().values[..., -2:]
        wrong &= ~torch.isclose(best[..., 0], best[..., -1], atol=1e-5).any(dim=1).numpy()
    if wrong.any():
        raise RobotrlError(
            f"The export differs from the policy by {error.max():.2g}, so it was not written."
        )
