"""Checkpoints in the layouts of rsl_rl and skrl, against those libraries' formulas."""

import kinkbound
import numpy as np
import pytest

torch = pytest.importorskip("torch")

ROWS = torch.tensor([[0.1, -0.2, 0.3], [4, 1, -90], [-30, 0, 2]], dtype=torch.float64)
MEAN = torch.tensor([0.5, -1, 2], dtype=torch.float64)
STD = torch.tensor([0.02, 3, 0.5], dtype=torch.float64)
RSL = {"_mean": MEAN[None], "_var": STD[None] ** 2, "_std": STD[None], "count": torch.tensor(9)}
OTHER = RSL | {"_mean": -MEAN[None]}
SKRL = {"running_mean": MEAN, "running_variance": STD**2, "current_count": torch.tensor(9.0)}
BY_RSL = (ROWS - MEAN) / (STD + 1e-2)
BY_SKRL = ((ROWS - MEAN) / (STD + 1e-8)).clamp(-5, 5)

torch.manual_seed(0)
NET = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.ELU(), torch.nn.Linear(4, 2)).double()
NET.requires_grad_(False)
WEIGHTS = NET.state_dict()


def below(**parts):
    return {f"{key}.{name}": value for key, part in parts.items() for name, value in part.items()}


BOTH = below(actor=WEIGHTS, critic=WEIGHTS)
RSL_2 = {"model_state_dict": BOTH, "obs_norm_state_dict": RSL, "critic_obs_norm_state_dict": OTHER}
RSL_3 = {"model_state_dict": BOTH | below(actor_obs_normalizer=RSL, critic_obs_normalizer=OTHER)}
RSL_4 = {
    "actor_state_dict": below(mlp=WEIGHTS, obs_normalizer=RSL),
    "critic_state_dict": below(mlp=WEIGHTS, obs_normalizer=OTHER),
}
VALUE = {key: value[:1] if value.dim() else value for key, value in SKRL.items()}
SKRL_1 = {"policy": WEIGHTS, "value": WEIGHTS, "state_preprocessor": SKRL}
SKRL_1 |= {"value_preprocessor": VALUE}
SKRL_2 = SKRL_1 | {"observation_preprocessor": SKRL | {"running_mean": -MEAN}}


@pytest.fixture
def saved(tmp_path):
    def save(checkpoint, name="model.pt"):
        torch.save(checkpoint, tmp_path / name)
        return tmp_path / name

    return save


def assert_reads(path, normalised, **options):
    found = kinkbound.evaluate(path, ROWS, activation="elu", **options)
    np.testing.assert_allclose(found, NET(normalised), rtol=1e-12)


@pytest.mark.parametrize(
    ("checkpoint", "prefix", "normalised"),
    [
        (RSL_2, "actor", BY_RSL),
        (RSL_2, "critic", (ROWS + MEAN) / (STD + 1e-2)),
        (RSL_3, "actor", BY_RSL),
        (RSL_3, "critic", (ROWS + MEAN) / (STD + 1e-2)),
        (RSL_4, "actor_state_dict.mlp", BY_RSL),
        (BOTH | below(critic_obs_normalizer=OTHER), "actor", ROWS),
        (SKRL_1, "policy", BY_SKRL),
        (SKRL_2, "policy", ((ROWS + MEAN) / (STD + 1e-8)).clamp(-5, 5)),
    ],
)
def test_each_network_gets_its_own_normaliser(saved, checkpoint, prefix, normalised):
    layers = [f"{prefix}.0", f"{prefix}.2"]
    assert_reads(saved(checkpoint), normalised, layers=layers)
    assert_reads(saved(checkpoint), ROWS, layers=layers, normalize="none")


def test_a_lone_network_needs_no_layers(saved):
    assert_reads(saved({"model_state_dict": WEIGHTS, "obs_norm_state_dict": RSL}), BY_RSL)
    assert_reads(below(mlp=WEIGHTS, obs_normalizer=RSL), BY_RSL)


class RunningMeanStd:
    pass


@pytest.mark.parametrize(
    "rest",
    [
        {"running_mean_std": {"running_mean": MEAN, "running_var": STD**2}},
        {"obs_mean": MEAN, "obs_std": STD},
        {"scaler": RSL},
        {"obs_rms": RunningMeanStd()},
    ],
)
def test_a_normaliser_of_unknown_formula_is_asked_for(saved, tmp_path, rest):
    path = saved({"model": WEIGHTS} | rest)
    with pytest.raises(kinkbound.InputError, match="`normalize`"):
        kinkbound.load_graph(path, activation="elu")
    np.savez(tmp_path / "statistics.npz", mean=MEAN, std=STD)
    assert_reads(path, (ROWS - MEAN) / STD, normalize=tmp_path / "statistics.npz")


def test_skrl_may_store_its_modules_separately(saved):
    path, scaler = saved(WEIGHTS, "policy_80.pt"), saved(SKRL, "state_preprocessor_80.pt")
    with pytest.raises(kinkbound.InputError, match=r"state_preprocessor_80\.pt lies beside"):
        kinkbound.load_graph(path, activation="elu")
    assert_reads(path, BY_SKRL, normalize=scaler)


def test_a_certificate_without_the_normaliser_verifies_and_says_so(saved):
    path, reading = saved(RSL_2), {"layers": "actor.0,actor.2", "activation": "elu"}
    made = kinkbound.certify(path, quick=True, certificate=True, normalize="none", **reading)
    checked = kinkbound.verify(path, made.certificate, at_most=2 * made.upper, **reading)
    assert (checked.upper, checked.verdict) == (made.upper, "undecided")
    assert checked.unstated == ("the network without its normaliser",)
