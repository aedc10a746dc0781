"""Writes this folder's files for the installed stable-baselines3, with the deterministic actions
(or logits, or Q-values) in expected.json.

It was run with version 0.10 and gym 0.17, with 1.6 and gym 0.22, and with 2.9 and gymnasium 1.4.
The archives are packed again without the optimisers, to keep them small.
"""

import functools
import json
import zipfile
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import stable_baselines3 as sb3
import torch
from torch import nn

VERSION = sb3.__version__[0]
gym = __import__("gymnasium" if VERSION == "2" else "gym")
Box, Discrete = gym.spaces.Box, gym.spaces.Discrete
FOLDER = Path(__file__).parent
random = np.random.default_rng(0)

STATE = Box(-np.inf, np.inf, (3,), np.float32)
TORQUE = Box(np.float32([-2, 1 / 3]), np.float32([2, 0.75]))


class Spaces(gym.Env):
    def __init__(self, observation: Any, action: Any) -> None:
        self.observation_space, self.action_space = observation, action


def agents() -> dict[str, Any]:
    def agent(kind: Any, action: Any, arch: Any, sde: bool = False, **policy: Any) -> Any:
        options = {"use_sde": True} if sde else {}
        if kind not in (sb3.PPO, sb3.A2C):
            options["buffer_size"] = 2
        policy["net_arch"] = arch
        return kind("MlpPolicy", Spaces(STATE, action), policy_kwargs=policy, **options)

    split = {"pi": [4, 3], "vf": [2]}
    made = {
        "ppo": agent(sb3.PPO, TORQUE, split if VERSION == "2" else [4, split]),
        "sac": agent(sb3.SAC, TORQUE, [4, 4], sde=VERSION != "2"),
        "td3": agent(sb3.TD3, TORQUE, [4, 4], activation_fn=nn.ELU),
        "dqn": agent(sb3.DQN, Discrete(3), [4, 4]),
    }
    if VERSION == "2":
        made["a2c"] = agent(sb3.A2C, Discrete(3), [4], activation_fn=nn.LeakyReLU)
        made["ppo_squashed"] = agent(sb3.PPO, TORQUE, [4], sde=True, squash_output=True)
        goal = gym.spaces.Dict({"state": STATE, "goal": Box(-1, 1, (2,))})
        made["ddpg_goal"] = sb3.DDPG(
            "MultiInputPolicy", Spaces(goal, TORQUE), buffer_size=2, policy_kwargs={"net_arch": [4]}
        )
    return made


def outputs_of(agent: Any) -> dict[str, object]:
    with torch.no_grad():
        for weight in agent.policy.parameters():
            weight.copy_(torch.tensor(random.normal(size=weight.shape)))
    parts = getattr(agent.observation_space, "spaces", {"": STATE})
    rows = {key: np.float32(random.normal(size=(6, *part.shape))) for key, part in parts.items()}
    given = rows.get("", rows)
    if isinstance(agent.action_space, Box):
        outputs = agent.predict(given, deterministic=True)[0]
    elif isinstance(agent, sb3.DQN):
        outputs = agent.q_net(torch.tensor(given))
    else:
        outputs = agent.policy.action_net(agent.policy.mlp_extractor(torch.tensor(given))[0])
    return {"inputs": np.hstack(list(rows.values())).tolist(), "outputs": outputs.tolist()}


def save(agent: Any, path: Path) -> None:
    agent.save(path)
    with zipfile.ZipFile(path) as archive:
        kept = ("data", "policy.pth", "_stable_baselines3_version")
        members = {name: archive.read(name) for name in kept if name in archive.namelist()}
    # The schedules are pickled functions, which name the folder that they were installed in.
    data = json.loads(members["data"])
    dropped = ("schedule", "clip_range", "learning_rate")
    data = {key: value for key, value in data.items() if not any(word in key for word in dropped)}
    members["data"] = json.dumps(data).encode()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


if __name__ == "__main__":
    if VERSION == "0":  # as under Python 3.7, where NumPy pickles its arrays in another way
        cloudpickle.dumps = functools.partial(cloudpickle.dumps, protocol=4)
    TORQUE.seed(0)
    listing = FOLDER / "expected.json"
    expected = json.loads(listing.read_text()) if listing.exists() else {}
    for kind, agent in agents().items():
        name = f"{kind}_{VERSION}.zip"
        expected[name] = outputs_of(agent)
        save(agent, FOLDER / name)
    listing.write_text(json.dumps(expected, sort_keys=True) + "\n")
