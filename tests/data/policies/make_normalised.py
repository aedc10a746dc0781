"""Writes briefly trained policies with their VecNormalize to normalised/, and their actions on raw
observations to its expected.json. It was run with stable-baselines3 2.9 and gymnasium 1.4."""

import json
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from make import FOLDER, TORQUE, Box, Spaces, gym, random, save
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

SENSORS = Box(np.float32([4, -0.1, -50]), np.float32([5, 0.1, 50]))
PARTS = gym.spaces.Dict({"goal": Box(-1, 1, (2,)), "state": SENSORS})


class Noise(Spaces):
    def reset(self, **_: Any) -> Any:
        return self.observation_space.sample(), {}

    def step(self, _: Any) -> Any:
        return self.observation_space.sample(), 0.0, False, False, {}


def write(name: str, kind: Any, space: Any, **wrapper: Any) -> dict[str, object]:
    space.seed(0)
    env = VecNormalize(DummyVecEnv([lambda: Noise(space, TORQUE)]), **wrapper)
    options = {"n_steps": 32, "batch_size": 32} if kind is sb3.PPO else {"buffer_size": 32}
    policy = "MultiInputPolicy" if space is PARTS else "MlpPolicy"
    agent = kind(policy, env, policy_kwargs={"net_arch": [4]}, seed=0, **options).learn(32)
    with torch.no_grad():
        for weight in agent.policy.parameters():
            weight.copy_(torch.tensor(0.3 * random.normal(size=weight.shape)))
    save(agent, FOLDER / "normalised" / f"{name}.zip")
    env.save(FOLDER / "normalised" / f"{name}.pkl")
    # The last two rows lie past the clip.
    widths = np.array([1, 1, 1, 1, 30, -30])[:, None]
    parts = getattr(space, "spaces", {"": space})
    rows = {key: widths * [part.sample() for _ in widths] for key, part in parts.items()}
    actions = agent.predict(env.normalize_obs(rows.get("", rows)), deterministic=True)[0]
    return {"inputs": np.hstack(list(rows.values())).tolist(), "outputs": actions.tolist()}


(FOLDER / "normalised").mkdir(exist_ok=True)
EXPECTED = {
    "ppo": write("ppo", sb3.PPO, SENSORS, clip_obs=np.float64(2), epsilon=1e-3),
    "sac": write("sac", sb3.SAC, SENSORS),
    "parts": write("parts", sb3.PPO, PARTS, norm_obs_keys=["state"], clip_obs=3),
    "rewards": write("rewards", sb3.PPO, SENSORS, norm_obs=False),
}
(FOLDER / "normalised/expected.json").write_text(json.dumps(EXPECTED, sort_keys=True) + "\n")
