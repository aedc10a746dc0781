"""Writes a RecurrentPPO policy, with its action after three steps in expected.json."""

import json

import numpy as np
import torch
from make import FOLDER, STATE, TORQUE, Spaces, random, save
from sb3_contrib import RecurrentPPO

settings = {"net_arch": [4], "lstm_hidden_size": 3, "n_lstm_layers": 2}
agent = RecurrentPPO("MlpLstmPolicy", Spaces(STATE, TORQUE), policy_kwargs=settings)
with torch.no_grad():
    for weight in agent.policy.parameters():
        weight.copy_(torch.tensor(random.normal(size=weight.shape) / 2))
rows, actions = np.float32(random.normal(size=(4, 3, 3))), []
for row in rows:
    state = None
    for observation in row:
        action, state = agent.predict(observation, state, deterministic=True)
    actions.append(action.tolist())
save(agent, FOLDER / "recurrent_ppo_2.zip")
listing = FOLDER / "expected.json"
case = {
    "inputs": rows.reshape(4, -1).tolist(),
    "outputs": actions,
    "options": ["--state", "zero", "--steps", "3"],
}
expected = json.loads(listing.read_text()) | {"recurrent_ppo_2.zip": case}
listing.write_text(json.dumps(expected, sort_keys=True) + "\n")
