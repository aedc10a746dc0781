"""Archives from torch.export.save against the modules that they were made from."""

import io
import json
import zipfile

import kinkbound as kb
import numpy as np
import pytest
import torch
from torch import nn
from torch.jit._trace import trace
from torch.nn.utils import parametrizations

pytestmark = pytest.mark.filterwarnings("ignore")

BATCH = {0: torch.export.Dim.DYNAMIC}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def saved(program):
    torch.export.save(program, file := io.BytesIO())
    return file.getvalue()


def exported(module, *example, **options):
    return saved(torch.export.export(module.eval(), example, **options))


def assert_outputs(model, x, expected, **reading):
    found = kb.evaluate(model, x.flatten(1), **reading)
    np.testing.assert_allclose(found, expected.detach().flatten(1), rtol=1e-4, atol=1e-5)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2)
        ).to(memory_format=torch.channels_last)
        self.steps(torch.randn(8, 2, 4, 4))  # moves the running statistics
        self.last = nn.Sequential(nn.Dropout(), nn.Linear(16, 3), nn.Tanh())
        self.offset = torch.tensor([1.0, 2.0, 3.0], dtype=torch.bfloat16)

    def forward(self, x):
        with torch.no_grad():
            offset = self.offset * 2
        y = self.steps(x).clamp(max=torch.inf)
        return self.last(y.reshape(x.size(0), -1)) + offset + torch.ones(len(x), 1)


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize("rows", [1, 4, 5000, None])
def test_any_batch_gives_one_row(rows, decomposed):
    module, x = Classifier().eval(), torch.randn(rows or 3, 2, 4, 4)
    if rows is None:
        module.forward = lambda x: module.last(module.steps(x).reshape(x.size(0), -1))
    program = torch.export.export(module, (x,), dynamic_shapes=None if rows else [BATCH])
    assert_outputs(
        saved(program.run_decompositions() if decomposed else program), x[:4], module(x)[:4]
    )


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.norm = nn.Linear(5, 4), nn.LayerNorm(4)

    def forward(self, observation, gain=2.0):
        h = self.body(torch.cat([observation["state"], observation["goal"].flatten(1)], 1)).relu()
        return {"action": gain * h[:, :2], "parts": (h, -h), "value": self.norm(h)}


@pytest.mark.parametrize("live", [False, True])
def test_dictionaries_and_tuples(live):
    module, x = Policy(), torch.randn(3, 5)
    observation = {"state": x[:, :3].clone(), "goal": x[:, 3:].reshape(3, 2, 1).clone()}
    model = module if live else exported(module, observation)
    shapes = {"input_shape": {"state": (3,), "goal": (2, 1)}} if live else {}
    returned = module(observation)
    assert_outputs(model, x, returned["action"], graph_output="action", **shapes)
    both = torch.cat([returned["parts"][1], returned["action"]], 1)
    assert_outputs(model, x, both, graph_output="parts.1,action", **shapes)
    with pytest.raises(kb.InputError, match="`graph_output` among 'action', 'parts.0', 'parts.1'"):
        kb.load_graph(model, **shapes)
    assert_outputs(model, x, returned["value"], graph_output="value", **shapes)


class Critic(nn.Linear):
    def forward(self, state, action):
        return super().forward(torch.cat([state, action], 1)).tanh()


def test_several_arguments():
    module, x = Critic(5, 2), torch.randn(3, 5)
    expected = module(x[:, :3], x[:, 3:])
    assert_outputs(exported(module, x[:, :3].clone(), x[:, 3:].clone()), x, expected)
    assert_outputs(module, x, expected, input_shape=[(3,), (2,)])
    assert_outputs(module, x.roll(2, 1), expected, input_shape={"action": (2,), "state": (3,)})
    with pytest.raises(kb.InputError, match="a dict or a tuple of shapes"):
        kb.load_graph(module)


def test_an_open_length_is_asked_for():
    module, x = nn.Sequential(nn.Conv1d(2, 2, 3), nn.ReLU()), torch.randn(3, 2, 9)
    model = exported(module, torch.randn(3, 2, 6), dynamic_shapes=[BATCH | {2: BATCH[0]}])
    with pytest.raises(kb.InputError, match="`input_shape`"):
        kb.load_graph(model)
    assert_outputs(model, x, module(x), input_shape=(2, 9))
    with pytest.raises(kb.InputError, match="exported for"):
        kb.load_graph(model, input_shape=(3, 9))


NORMS = [nn.utils.weight_norm, nn.utils.spectral_norm]
NORMS += [parametrizations.weight_norm, parametrizations.spectral_norm]


@pytest.mark.parametrize("route", ["exported", "traced"])
@pytest.mark.parametrize("norm", NORMS)
def test_normalised_weights(norm, route):
    layers = [
        nn.Conv2d(2, 3, 2),
        nn.ReLU(),
        nn.ConvTranspose2d(3, 3, 2),
        nn.Flatten(),
        nn.Linear(27, 2),
    ]
    module = nn.Sequential(
        *(norm(layer) if hasattr(layer, "weight") else layer for layer in layers)
    )
    module(x := torch.randn(3, 2, 3, 3))  # moves the spectral norm's vectors
    model = exported(module, x) if route == "exported" else trace(module.eval(), x).save_to_buffer()
    assert_outputs(model, x, module(x), input_shape=(2, 3, 3))


def test_training_mode_is_refused():
    for layer in (nn.Dropout(), nn.BatchNorm1d(2)):
        model = saved(
            torch.export.export(nn.Sequential(nn.Linear(2, 2), layer), (torch.ones(3, 2),))
        )
        with pytest.raises(kb.InputError, match="eval|own weights or state"):
            kb.load_graph(model)


def members_of(model):
    with zipfile.ZipFile(io.BytesIO(model)) as archive:
        return {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}


def archive_of(members, folder="model/"):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(folder + name, content)
    return file.getvalue()


def test_the_layouts_of_earlier_versions():
    """Up to PyTorch 2.8 torch.save wrote the weights, and older graphs tell no argument's kind."""
    module, x = Classifier().eval(), torch.randn(4, 2, 4, 4)
    program = members_of(exported(module, x))["models/model.json"]
    torch.save(module.state_dict(), weights := io.BytesIO())
    torch.save({"offset": module.offset}, constants := io.BytesIO())
    newer = {"models/model.json": program, "archive_format": "pt2"}
    newer |= {
        "data/weights/model.pt": weights.getvalue(),
        "data/constants/model.pt": constants.getvalue(),
    }
    assert_outputs(archive_of(newer), x, module(x))
    older = {"serialized_exported_program.json": program.replace(b'"kind"', b'"unused"')}
    older |= {
        "serialized_state_dict.pt": weights.getvalue(),
        "serialized_constants.pt": constants.getvalue(),
    }
    assert_outputs(archive_of(older, ""), x, module(x))


@pytest.mark.parametrize(
    ("member", "change", "cause"),
    [
        ("data/weights/weight_0", lambda content: content[:-1], "outside its storage"),
        ("models/model.json", lambda text: text.replace(b"aten.linear", b"mine.linear"), "no ATen"),
        ("models/model.json", lambda text: text.replace(b'"major": 8', b'"major": 9'), "newer"),
        ("models/model.json", lambda text: text.replace(b'"target"', b'"other"'), "damaged"),
        ("data/weights/model_weights_config.json", lambda _: json.dumps({"config": {}}), "lacks"),
    ],
)
def test_damaged_archives(member, change, cause):
    members = members_of(exported(nn.Linear(2, 2), torch.ones(1, 2)))
    with pytest.raises(kb.InputError, match=cause):
        kb.load_graph(archive_of(members | {member: change(members[member])}))
