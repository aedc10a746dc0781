"""What is not read says what it is, and how to convert it."""

import io
import pickle
import tarfile
import zipfile
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[1] / "data"


def field(number, content):
    """A short field of a protocol buffer."""
    return bytes([number << 3 | 2, len(content)]) + content


def zipped(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "x")
    return content.getvalue()


GRAPH = field(1, field(1, b"x") + field(2, b"Placeholder"))
SAVED_MODEL = b"\x08\x01" + field(2, field(2, GRAPH))
FILES = {
    "renamed.pb": (SAVED_MODEL, "SavedModel: convert it with python -m tf2onnx.convert --saved"),
    "frozen.pb": (GRAPH, "--graphdef"),
    "model.tflite": (b"\x1c\0\0\0TFL3" + bytes(40), "TensorFlow Lite model: convert it"),
    "model.ort": (b"\x14\0\0\0ORTM" + bytes(40), "onnxruntime's own format"),
    "model.mlmodel": (b"\x08\x04\x12\x00", "going by its name, this is a Core ML model"),
    "ckpt.index": (bytes(48), "TensorFlow checkpoint"),
    "model.json": (b'{"class_name": "Sequential"}', "Keras description with no weights"),
    "page.onnx": (b"\n\n<!DOCTYPE html>\n<html>", "web page"),
    "model.pkl": (pickle.dumps("sklearn.neural_network"), "skl2onnx"),
    "stats.pkl": ((DATA / "policies/normalised/ppo.pkl").read_bytes(), "--normalize"),
    "model.tar": (tarfile.TarInfo("model.onnx").tobuf(), "unpack it"),
    "export.zip": (zipped("1/saved_model.pb"), "archive holds a TensorFlow SavedModel"),
    "ppo2.zip": (zipped("data", "parameters", "parameter_list"), "older stable-baselines"),
    "cut.onnx": ((DATA / "forms/keras_style.onnx").read_bytes()[:99], "ONNX file is truncated"),
}


@pytest.mark.parametrize("name", FILES)
def test_files(kinkbound, tmp_path, name):
    content, advice = FILES[name]
    (tmp_path / name).write_bytes(content)
    assert advice in kinkbound.refusal("certify", tmp_path / name)


@pytest.mark.parametrize(
    ("member", "kind"), [("saved_model.pb", "SavedModel"), ("_METADATA", "Orbax")]
)
def test_folders(kinkbound, tmp_path, member, kind):
    (tmp_path / member).write_bytes(SAVED_MODEL)
    assert kind in kinkbound.refusal("certify", tmp_path)
