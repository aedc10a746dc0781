"""The ranges of `gains`, against the Jacobians of NumPy."""

import struct
import zlib

import numpy as np
import pytest

BOX = "--lower=-1,-2", "--upper=2,1"


@pytest.fixture
def chain(tmp_path):
    def save_chain(layers):
        arrays = {f"{k}.{n}": v for k, layer in enumerate(layers) for n, v in layer.items()}
        np.savez(tmp_path / "chain.npz", **arrays)
        return tmp_path / "chain.npz"

    return save_chain


def random_layers(seed, widths=(2, 5, 4, 3)):
    random = np.random.default_rng(seed)
    return [
        {"weight": random.normal(size=(rows, cols)), "bias": random.normal(size=rows)}
        for cols, rows in zip(widths, widths[1:], strict=False)
    ]


def jacobians(layers, activation, side=600):
    x, y = np.meshgrid(np.linspace(-1, 2, side), np.linspace(-2, 1, side))
    values, result = np.stack([x.ravel(), y.ravel()], 1), np.eye(2)
    for layer in layers[:-1]:
        before = values @ layer["weight"].T + layer["bias"]
        values = np.maximum(before, 0) if activation == "relu" else np.tanh(before)
        slopes = before > 0 if activation == "relu" else 1 - values**2
        result = slopes[:, :, None] * (layer["weight"] @ result)
    return layers[-1]["weight"] @ result


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("seed", range(3))
def test_ranges_hold_all_slopes_and_are_tight(kinkbound, chain, tmp_path, seed, activation):
    layers, proof = random_layers(seed), tmp_path / "proof"
    model = chain(layers), "--activation", activation
    report = kinkbound.report("gains", *model, *BOX, "--time-limit", 60, "--certificate", proof)
    slopes = jacobians(layers, activation)
    room = np.array([slopes.min(0) - report["least"], report["most"] - slopes.max(0)])
    assert room.min() >= -1e-12
    assert room.max() <= 0.005 * np.abs(slopes).max()
    checked = kinkbound.report("verify", model[0], proof, *model[1:], *BOX)
    assert (checked["least"], checked["most"]) == (report["least"], report["most"])


def test_with_no_time_the_ranges_still_hold(kinkbound, chain):
    layers = random_layers(3)
    report = kinkbound.report("gains", chain(layers), "--activation", "tanh", "--time-limit", 0)
    slopes = jacobians(layers, "tanh")
    assert report["status"] == "time_limit"
    assert (report["least"] <= slopes.min(0)).all() and (slopes.max(0) <= report["most"]).all()


def test_ranges_outside_the_gap_are_marked(kinkbound, chain, tmp_path):
    page, layers = tmp_path / "gains.html", random_layers(3)
    layers[-1]["weight"][1] = 0
    asked = "gains", chain(layers), "--activation", "relu", *BOX, "--html", page, "--time-limit"
    assert kinkbound.report(*asked, 0)["wide"] == [[True] * 2, [False] * 2, [True] * 2]
    assert kinkbound.run(*asked, 0).stdout.count("]?") == 4
    assert page.read_text().count("repeating-linear-gradient") == 4
    assert not np.any(kinkbound.report(*asked, 60)["wide"])
    assert "]?" not in page.read_text() and "repeating-linear" not in page.read_text()


def test_a_monotone_network_is_proved_monotone(kinkbound, chain):
    layers = random_layers(0, (3, 40, 40, 2))
    for layer in layers:
        layer["weight"] = np.abs(layer["weight"])
    layers[0]["weight"] *= [1, -1, 0]
    report = kinkbound.report("gains", chain(layers), "--activation", "relu", "--quick")
    assert report["monotone"] == [[1, -1, 0]] * 2


def test_scales_fixed_inputs_and_the_reports(kinkbound, model, tmp_path):
    scales = "--input-scale", "2,10", "--output-scale", "1,4"
    report = kinkbound.report("gains", model, "--lower=1,-1", "--upper=2,1", *scales)
    np.testing.assert_allclose(report["least"], [[6, 0], [0.5, 0]])
    np.testing.assert_allclose(report["most"], [[6, 40], [0.5, 0]])
    fixed = kinkbound.report("gains", model, "--lower=1,-1", "--upper=1,1")
    np.testing.assert_allclose(fixed["most"], [[0, 4], [0, 0]])
    page = tmp_path / "gains.html"
    text = kinkbound.run("gains", model, "--output", 0, "--html", page).stdout
    assert "+ [0, 4.001]" in text and "output 1" not in text
    assert "output 0, input 1: [0, 4.001]" in page.read_text()


def test_forged_certificates_are_rejected(kinkbound, chain, tmp_path):
    proof, reading = tmp_path / "proof", ("--activation", "relu")
    model = chain(random_layers(0))
    kinkbound.run("gains", model, *reading, *BOX, "--certificate", proof)
    kinkbound.run("verify", model, proof, *reading, "--domain", "box:-1,1", code=1)
    kinkbound.run("verify", model, proof, *reading, "--at-most", 1e9, code=1)
    whole = proof.read_bytes()
    first_end = 28 + struct.unpack_from("<Q", whole, 20)[0]
    last = whole.rindex(b"KINKCERT") - 16
    kinkbound.run("gains", model, *reading, "--time-limit", 0, "--certificate", proof)
    for forged in (
        whole[:last] + struct.pack("<d", 1e3) + whole[last + 8 : -4],  # another shift
        proof.read_bytes()[:-4] + whole[first_end:-4],  # a box's parts, for all of R^2
    ):
        proof.write_bytes(forged + struct.pack("<I", zlib.crc32(forged)))
        kinkbound.run("verify", model, proof, *reading, code=1)


def test_a_quick_table_of_one_wide_layer_is_that_of_independent_units(kinkbound, chain):
    layers = random_layers(0, (30, 200, 5))
    report = kinkbound.report("gains", chain(layers), "--activation", "relu", "--quick")
    terms = layers[1]["weight"][:, :, None] * layers[0]["weight"]
    np.testing.assert_allclose(report["most"], np.maximum(terms, 0).sum(1), 1e-12)
    np.testing.assert_allclose(report["least"], np.minimum(terms, 0).sum(1), 1e-12)


@pytest.mark.parametrize("domain", [BOX, ("--lower=1,-2", "--upper=2,-1")])
def test_quick_ranges_with_many_unstable_units_hold_and_verify(kinkbound, chain, tmp_path, domain):
    layers, proof = random_layers(0, (2, 40, 40, 2)), tmp_path / "proof"
    asked = chain(layers), "--activation", "tanh", *domain
    first = kinkbound.report("gains", *asked, "--time-limit", 0)
    report = kinkbound.report(
        "gains", *asked, "--quick", "--time-limit", 600, "--certificate", proof
    )
    slopes = jacobians(layers, "tanh", 60).reshape(60, 60, 2, 2)
    slopes = (slopes if domain == BOX else slopes[:20, 40:]).reshape(-1, 2, 2)
    assert (report["least"] <= slopes.min(0)).all() and (slopes.max(0) <= report["most"]).all()
    assert (np.array(report["most"]) < first["most"]).all()
    checked = kinkbound.report("verify", asked[0], proof, *asked[1:])
    assert (checked["least"], checked["most"]) == (report["least"], report["most"])
