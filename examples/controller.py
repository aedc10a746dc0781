"""Trains a 64 x 64 tanh controller until `certify` proves the gain that is wanted.

It imitates a saturating feedback law for a cart and pole. The gain is measured on the box of states
that the cart may reach, with each state in multiples of its largest value.
"""

import kinkbound
import numpy as np
import torch
from kinkbound.torch import lipschitz_bound
from torch import Tensor, nn

LIMITS = np.array([2.4, 2.0, 0.2, 1.0])  # position, speed, angle, angular speed
STATES = kinkbound.Box(-LIMITS, LIMITS)
WANTED_GAIN = 1.5


def examples(count: int) -> tuple[Tensor, Tensor]:
    shares = 2 * torch.rand(count, 4) - 1
    forces = torch.tanh(shares @ torch.tensor([[0.4], [0.6], [1.6], [0.8]]))
    return shares * torch.tensor(LIMITS, dtype=torch.float32), forces


torch.set_num_threads(1)  # the matrices are small
torch.manual_seed(0)
controller = nn.Sequential(
    nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 1)
)
optimiser = torch.optim.Adam(controller.parameters(), lr=0.01)
print("steps   penalty   test MSE   gain")
for stage, strength in enumerate((0, 0.01, 0.03, 0.1, 0.3, 1), 1):
    for _ in range(200):
        states, forces = examples(256)
        loss = nn.functional.mse_loss(controller(states), forces)
        if strength:
            gain = lipschitz_bound(controller, domain=STATES, input_scale=LIMITS)
            # The estimate is no proof, so it aims a little under what is wanted.
            loss = loss + strength * torch.relu(gain - 0.98 * WANTED_GAIN)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    states, forces = examples(4096)
    error = nn.functional.mse_loss(controller(states), forces).item()
    result = kinkbound.certify(
        controller, domain=STATES, input_scale=LIMITS, at_most=WANTED_GAIN, time_limit=2
    )
    lower, upper = np.floor(1000 * result.lower) / 1000, np.ceil(1000 * result.upper) / 1000
    print(f"{200 * stage:<8}{strength:<10}{error:<11.4f}{lower:.3f} <= L <= {upper:.3f}")
    if result.upper <= WANTED_GAIN:
        print(f"proved: the gain is at most {WANTED_GAIN}")
        break
else:
    raise SystemExit(f"a gain of {WANTED_GAIN} was not proved")
