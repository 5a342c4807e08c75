import copy
import math

import pytest
import torch
from torch import nn

from robotrl import RobotrlError
from robotrl.agents import SOAP, Adam


class Assorted(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.gru, self.norm = nn.Embedding(5, 4), nn.GRU(4, 4), nn.LayerNorm(4)
        self.convolution, self.bare = nn.Conv1d(4, 4, 1), nn.Linear(4, 4, bias=False)
        self.first, self.tied, self.half_frozen = (nn.Linear(4, 4) for _ in range(3))
        self.tied.weight = self.first.weight
        self.half_frozen.bias.requires_grad_(False)
        self.gain, self.unused = nn.Parameter(torch.tensor(1.0)), nn.Linear(2, 2)

    def forward(self):
        x = self.norm(self.gru(self.embedding(torch.arange(5)))[0])
        x = self.half_frozen(self.tied(self.first(self.bare(self.convolution(x.T).T))))
        return (self.gain * x - 1).square().mean()


@pytest.mark.parametrize("kind", [Adam, SOAP])
def test_every_parameter_that_it_is_given_is_trained(kind):
    module, loose = Assorted(), torch.zeros(3, requires_grad=True)
    before, optimizer = copy.deepcopy(module.state_dict()), kind([module, loose])
    for _ in range(3):
        optimizer.minimise(module() + (loose - 1).square().sum(), 0.01)
    still = {name for name, now in module.state_dict().items() if now.equal(before[name])}
    assert still == {"half_frozen.bias", "unused.weight", "unused.bias"} and loose.min() > 0


def test_adam_equals_torchs():
    torch.manual_seed(0)
    theirs = copy.deepcopy(ours := Assorted())
    optimizer, reference = Adam(ours.parameters(), 0.5), torch.optim.Adam(theirs.parameters(), 0.01)
    for _ in range(20):
        optimizer.minimise(ours(), 0.01)
        reference.zero_grad()
        theirs().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
    for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert torch.allclose(mine, other, atol=1e-4)


def test_two_optimizers_can_share_a_layer():
    shared = nn.Linear(1, 1)
    start, first, second = shared.bias.item(), Adam(shared), Adam([shared, nn.Linear(1, 1)])
    for optimizer in first, second, first:
        optimizer.minimise(shared.bias.sum(), 1)
    assert shared.bias.item() == pytest.approx(start - 3)


def test_soap_solves_a_badly_conditioned_regression():
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(2, 2), torch.randn(256, 2) @ torch.tensor([[1, 1], [0.03, -0.03]])
    truth, optimizer = torch.tensor([[3.0, -3], [1, 2]]), SOAP(layer, max_grad_norm=10)
    for step in range(1500):
        optimizer.minimise((layer(x) - x @ truth.T).square().mean(), 0.1 * (1 - step / 1500))
    assert torch.allclose(layer.weight, truth, atol=0.02)
    with pytest.raises(RobotrlError, match="NaN"):
        optimizer.minimise(layer(x * math.nan).sum(), 0.1)
    assert layer.weight.isfinite().all()
