"""The training of `kinkbound fit --mse`, step for step, in PyTorch."""

import math
import time

import numpy as np
import numpy.typing as npt
import torch

PEAK_RATE, BIAS_RATE_SHARE, WARM_UP_SHARE, BATCH_SHARE = 0.7, 0.05, 0.02, 0.05


def random_frame(rows: int, length: int) -> torch.Tensor:
    start = torch.randn(length + rows, rows)
    start[length:] *= 0.1
    frame: torch.Tensor = torch.linalg.qr(start)[0].T.contiguous()
    return frame.requires_grad_()


def project_gradient(frame: torch.Tensor) -> None:
    assert frame.grad is not None
    along = frame.grad @ frame.T
    frame.grad.addmm_(along + along.T, frame, alpha=-0.5)


def retract(frame: torch.Tensor) -> None:
    for _ in range(8):
        identity = torch.eye(len(frame))
        excess = frame @ frame.T - identity
        distance = min(float(excess.norm()), float(excess.abs().sum(1).max()))
        shrink = min(1.0, math.sqrt(2 / (1 + distance)))
        frame.copy_((shrink * (3 - shrink**2) / 2 * identity - shrink**3 / 2 * excess) @ frame)
        if distance < 0.25:
            return


def scale_for(outputs: float, both: float, labels: float, mse: float) -> float:
    room = both * both - outputs * (labels - mse)
    return max(0.0, (labels - mse) / (both + math.sqrt(room)) if room > 0 else both / outputs)


def train(
    table: npt.NDArray[np.float64], width: int, mse: float, steps: int, batch: int
) -> tuple[float, float]:
    """The CPU seconds of the steps, and the scale reached. For one output and width >= inputs."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    data = torch.tensor(table - table.mean(0), dtype=torch.float32)
    inputs, labels = data[:, :-1].contiguous(), data[:, -1].contiguous()
    units = width + 1
    hidden, output = random_frame(inputs.shape[1], units), random_frame(1, units)
    points = inputs[torch.randint(len(inputs), (units,))]
    bias = (-0.3 * (points * hidden.detach()[:, :units].T).sum(1)).requires_grad_()
    groups = [{"params": [hidden, output]}, {"params": [bias]}]
    adam = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
    moments = np.zeros(3)
    start = time.process_time()
    for step in range(steps):
        x, y = inputs, labels
        if batch < len(inputs):
            rows = torch.randint(len(inputs), (batch,))
            x, y = inputs[rows], labels[rows] - labels[rows].mean()
        bent = torch.addmm(bias[:width], x, hidden[:, :width]).abs() @ output[0, :width]
        g = bent + x @ (hidden[:, width] * output[0, width])
        with torch.no_grad():
            centred = g - g.mean()
            seen = np.array([float(centred @ centred), float(centred @ y), float(y @ y)]) / len(y)
            moments += (1 if batch == len(inputs) or step == 0 else BATCH_SHARE) * (seen - moments)
            scale = scale_for(moments[0], moments[1], moments[2], mse)
        adam.zero_grad()
        torch.autograd.backward(g, scale * centred - y)
        done = (step + 0.5) / steps
        rate = PEAK_RATE * min(1, done / WARM_UP_SHARE) * (1 + math.cos(math.pi * done)) / 2
        for group, share in zip(adam.param_groups, (1, BIAS_RATE_SHARE), strict=True):
            group["lr"] = share * rate / math.sqrt(units)
        with torch.no_grad():
            project_gradient(hidden)
            project_gradient(output)
            adam.step()
            retract(hidden)
            retract(output)
    return time.process_time() - start, scale
