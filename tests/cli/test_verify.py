import pytest


@pytest.fixture
def certificate(tmp_path):
    return tmp_path / "model.cert"


def test_a_saved_certificate_proves_the_same_bracket(kinkbound, model, certificate):
    question = ("--domain", "box:-1,1", "--norm", "inf", "--margin", "0,1")
    found = kinkbound.report("certify", model, *question, "--certificate", certificate)
    checked = kinkbound.report("verify", model, certificate)
    assert checked["status"] == "accepted"
    for field in ("lower", "upper", "domain", "norm", "margin"):
        assert checked[field] == found[field]
    assert "certificate accepted" in kinkbound.run("verify", model, certificate).stdout
    assert set(model.parent.iterdir()) == {model, certificate}


def test_another_network_is_rejected(kinkbound, model, save, certificate):
    kinkbound.run("certify", model, "--certificate", certificate)
    other = save([[1, 0], [0, 1]], [[3, 5], [1, 0]], name="other.safetensors")
    assert "rejected" in kinkbound.run("verify", other, certificate, code=1).stderr
    report = kinkbound.report("verify", other, certificate, code=1)
    assert report["status"] == "rejected"
    assert "upper" not in report


def test_a_file_that_is_no_certificate(kinkbound, model, certificate):
    certificate.write_text("no certificate at all")
    assert str(certificate) in kinkbound.refusal("verify", model, certificate)


def test_an_unwritable_path_is_refused_before_the_search(kinkbound, hard_model, tmp_path):
    before = hard_model.read_bytes()
    for path in (tmp_path / "missing/model.cert", tmp_path, hard_model, ""):
        args = ("certify", hard_model, "--time-limit", 1000, "--certificate", path)
        assert "cannot write" in kinkbound.refusal(*args)
    assert hard_model.read_bytes() == before
