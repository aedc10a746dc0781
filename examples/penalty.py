"""Trains a classifier of digits with and without the penalty, and proves both constants."""

from pathlib import Path

import kinkbound
import numpy as np
import torch
from kinkbound.torch import lipschitz_bound
from torch import nn

table = np.loadtxt(Path(__file__).with_name("digits.csv"), delimiter=",", skiprows=1)
table = torch.tensor(np.random.default_rng(0).permutation(table), dtype=torch.float32)
pixels, digits = table[:, :-1], table[:, -1].long()
targets = nn.functional.one_hot(digits).float()
train, test = slice(0, 1200), slice(1200, None)


def trained(strength: float) -> nn.Module:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(300):
        loss = nn.functional.mse_loss(model(pixels[train]), targets[train])
        if strength:
            loss = loss + strength * lipschitz_bound(model)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return model


torch.set_num_threads(1)  # the matrices are small
print("penalty   test MSE   accuracy   proved constant")
for strength in (0, 0.003):
    model = trained(strength)
    with torch.no_grad():
        outputs = model(pixels[test])
    error = nn.functional.mse_loss(outputs, targets[test])
    accuracy = (outputs.argmax(1) == digits[test]).float().mean()
    bracket = kinkbound.certify(model, quick=True)
    lower, upper = np.floor(1000 * bracket.lower) / 1000, np.ceil(1000 * bracket.upper) / 1000
    print(f"{strength:<10}{error:<11.4f}{accuracy:<11.1%}{lower:.3f} <= L <= {upper:.3f}")
