"""Adds sb3-contrib's policies to this folder and to expected.json. It was run with version 2.9."""

import json
from typing import Any

import sb3_contrib as contrib
import torch
from make import FOLDER, STATE, TORQUE, Discrete, Spaces, outputs_of, random, save


def crossq(**policy: Any) -> Any:
    agent = contrib.CrossQ("MlpPolicy", Spaces(STATE, TORQUE), buffer_size=2, policy_kwargs=policy)
    for name, buffer in agent.policy.actor.named_buffers():
        if ".ra_" in name:
            buffer.copy_(torch.tensor(random.uniform(5, 20, buffer.shape)))
    return agent


AGENTS = {
    "crossq_2.zip": crossq(net_arch=[4, 3], batch_norm_eps=0.5),
    "crossq_plain_2.zip": crossq(net_arch=[4], batch_norm=False),
    "maskable_2.zip": contrib.MaskablePPO(
        "MlpPolicy", Spaces(STATE, Discrete(3)), policy_kwargs={"net_arch": [4]}
    ),
    "ars_linear_2.zip": contrib.ARS("LinearPolicy", Spaces(STATE, TORQUE)),
}
# As older versions saved them: a bare layer, and a keyword that changes nothing.
AGENTS["ars_linear_2.zip"].policy.action_net = AGENTS["ars_linear_2.zip"].policy.action_net[0]
AGENTS["crossq_plain_2.zip"].policy_kwargs["device"] = "cpu"

listing = FOLDER / "expected.json"
expected = json.loads(listing.read_text())
for name, agent in AGENTS.items():
    expected[name] = outputs_of(agent)
    save(agent, FOLDER / name)
listing.write_text(json.dumps(expected, sort_keys=True) + "\n")
