"""tools/second_checker.py accepts what `certify` writes. It and `verify` reject forgeries."""

import json
import struct
import subprocess
import sys
import zlib
from itertools import pairwise

import numpy as np
import pytest
from conftest import BINARY, ROOT

CHECKER = ROOT / "tools/second_checker.py"
EMPTY, TRIANGLE, ELLIPSOIDS, RANDOMISED = 16, 17, {20, 23}, 27
GRAPH, CELLS = 1, 2
#: Widths, the activation and the question.
CASES = [
    ((2, 4, 4, 2), "relu", {}),
    ((3, 5, 4, 1), "relu", {"domain": "box:-1,1"}),
    ((2, 3, 3, 3, 2), "leaky_relu:0.1", {"norm": "inf"}),
    ((2, 4, 3, 3), "hardtanh", {"domain": "box:-2,1", "norm": "1"}),
    ((3, 4, 3, 3), "abs", {"domain": "box:-1,1", "norm": "inf", "output_norm": "2"}),
    ((3, 4, 4, 3), "relu6", {"output_norm": "1", "input_scale": (1, 0.3, 2)}),
    ((3, 4, 4, 3), "relu", {"domain": "box", "lower": (0, 1, -2), "upper": (2, 1, 2)}),
    ((3, 4, 4, 2), "relu", {"margin": (1, 0), "input": (0, 2), "output_scale": (3, 3)}),
]


def save(path, layers, activation):
    header, data = {"__metadata__": {"activation": activation}}, b""
    for number, layer in enumerate(layers):
        for name, values in zip(("weight", "bias"), layer, strict=True):
            array = np.array(values, "<f8")
            offsets = [len(data), len(data) + array.nbytes]
            entry = {"dtype": "F64", "shape": array.shape, "data_offsets": offsets}
            header[f"{number}.{name}"] = entry
            data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def f64(*numbers):
    return struct.pack(f"<{len(numbers)}d", *numbers)


def second_checker(*files):
    line = [sys.executable, CHECKER, *files]
    return subprocess.run(line, capture_output=True, text=True, timeout=300)


def random_layers(seed, widths):
    random = np.random.default_rng(seed)
    return [(random.normal(size=(b, a)), random.normal(size=b)) for a, b in pairwise(widths)]


def seal(path, body):
    path.write_bytes(body + struct.pack("<I", zlib.crc32(body)))


class Proof:
    """A fresh certificate, taken apart: `nodes` holds each node's bytes and its count of cuts."""

    def __init__(self, folder, command, layers, activation, question):
        self.model, self.file = folder / "model.safetensors", folder / "model.cert"
        save(self.model, layers, activation)
        self.report = command("certify", self.model, certificate=self.file, threads=1, **question)
        self.data = self.file.read_bytes()[:-4]
        self.at = 32
        self.skip_lists(*[8, 8] * (self.count() == 2))
        self.at += 2
        self.skip_lists(1)
        self.at += 1
        self.skip_lists(8, 8, 1, 8, 8)
        self.question, self.method = self.data[32 : self.at], self.count()
        self.nodes, pending = [], [0] * (self.method == GRAPH)
        while pending:
            start, cuts, tag = self.at, pending.pop(), self.count()
            self.skip_fields(tag)
            self.nodes.append((self.data[start : self.at], cuts))
            pending += [cuts + (tag % 8 == 1)] * 2 * (tag < EMPTY)

    def count(self):
        """These networks are small enough for one byte."""
        self.at += 1
        assert self.data[self.at - 1] < 128
        return self.data[self.at - 1]

    def skip_lists(self, *sizes):
        for size in sizes:
            length = self.count()
            self.at += size * length

    def skip_fields(self, tag):
        if tag < EMPTY:
            self.at += 1 if tag % 8 == 4 else 9
            return
        self.at += 8 * (tag != EMPTY)
        if tag in ELLIPSOIDS:
            for _ in range(self.count()):
                size = 24 if self.count() % 2 else 8
                self.at += size
            self.skip_lists(8)
        self.skip_lists(9)

    def second_checker(self):
        return second_checker(self.model, self.file)

    def rewrite(self, lower, upper, nodes, method=GRAPH):
        body = (
            self.data[:16] + f64(lower, upper) + self.question + bytes([method]) + b"".join(nodes)
        )
        seal(self.file, body)

    def assert_rejected(self, reason):
        done = self.second_checker()
        assert done.returncode == 1 and done.stdout == "" and reason in done.stderr, done.stderr
        line = [BINARY, "verify", self.model, self.file]
        assert subprocess.run(line, capture_output=True, timeout=120).returncode == 1


def fresh_proof(number, folder, command, more_inputs):
    widths, activation, question = CASES[number]
    widths = (widths[0] + more_inputs, *widths[1:])
    question = question | {
        key: question[key] + question[key][-1:] * more_inputs
        for key in ("lower", "upper", "input_scale")
        if key in question
    }
    return Proof(folder, command, random_layers(number, widths), activation, question)


@pytest.fixture(params=range(len(CASES)))
def proof(request, tmp_path, command):
    """With too many inputs for cells."""
    return fresh_proof(request.param, tmp_path, command, 7)


@pytest.mark.parametrize("number", range(len(CASES)))
def test_cells_are_accepted_but_not_just_under_a_real_slope(number, tmp_path, command):
    proof = fresh_proof(number, tmp_path, command, 0)
    assert proof.method == CELLS
    done = proof.second_checker()
    assert f"accepted: {proof.report['lower']} <= L <= {proof.report['upper']}," in done.stdout
    limit = proof.report["lower"] * (1 - 1e-9)
    proof.rewrite(0, limit, [f64(limit), proof.data[proof.at + 8 :]], CELLS)
    proof.assert_rejected("a leaf does not prove its bound")


def test_fresh_certificates_are_accepted(proof):
    done = proof.second_checker()
    assert done.returncode == 0, done.stderr
    assert f"accepted: {proof.report['lower']} <= L <= {proof.report['upper']}," in done.stdout


def test_those_certificates_branch(tmp_path, command):
    proofs = [fresh_proof(number, tmp_path, command, 7) for number in range(len(CASES))]
    tags = {node[0] for proof in proofs for node, _ in proof.nodes}
    assert 1 in tags and tags & ELLIPSOIDS


def test_an_upper_end_just_under_a_real_slope_is_rejected(proof):
    limit = proof.report["lower"] * (1 - 1e-9)

    def lowered(node):
        if node[0] <= EMPTY:
            return node
        return node[:1] + f64(min(limit, *struct.unpack("<d", node[1:9]))) + node[9:]

    proof.rewrite(0, limit, [lowered(node) for node, _ in proof.nodes])
    proof.assert_rejected("a leaf does not prove its bound")


def test_a_lower_end_over_the_witness_is_rejected(proof):
    lower, upper = proof.report["lower"], proof.report["upper"]
    proof.rewrite(lower * (1 + 1e-12), upper, [node for node, _ in proof.nodes])
    proof.assert_rejected("the witness is not that steep")


def test_regions_that_are_called_empty_are_rejected(proof):
    domain = proof.report["domain"]
    fixed = np.sum(np.equal(domain.get("lower", 0), domain.get("upper", 1)))
    first_cut = 2 * (proof.report["network"]["inputs"] - fixed) + 2

    def emptied(node, cuts):
        return node if node[0] <= EMPTY else empty(*range(first_cut, first_cut + cuts))

    proof.rewrite(0, 0, [emptied(*entry) for entry in proof.nodes])
    proof.assert_rejected("not proved empty")


@pytest.fixture
def dead_unit(tmp_path, command):
    """f(x) = relu(relu(-x)) + 5 relu(relu(x)). Unit 2's pre-activation is 0 wherever L = 5 is."""
    layers = [([[-1], [1]], [0, 0]), ([[1, 0], [0, 1]], [0, 0]), ([[1, 5]], [0])]
    return Proof(tmp_path, command, layers, "relu", {"domain": "box:-1,1"})


def cut(unit):
    return bytes([1, unit]) + f64(0)


def triangle(bound):
    return bytes([TRIANGLE]) + f64(bound) + b"\0"


def empty(*constraints):
    return bytes([EMPTY, len(constraints)]) + b"".join(bytes([k]) + f64(1) for k in constraints)


#: Side 1 of the cut on unit 0 of `dead_unit`, where x < 0.
LEFT_HALF = [cut(1), triangle(1.5), empty(4, 5)]


def test_a_certificate_written_by_hand(dead_unit):
    tree = [cut(0), triangle(5), *LEFT_HALF]
    dead_unit.rewrite(4.5, 5, tree)
    assert "accepted: 4.5 <= L <= 5.0, by 3 leaves" in dead_unit.second_checker().stdout
    dead_unit.rewrite(0, 1.5, tree)
    dead_unit.assert_rejected("not the largest bound")
    dead_unit.rewrite(4.5, 5, tree[:-1])
    dead_unit.assert_rejected("ends too soon")


def test_side_0_owns_an_open_set_where_a_cut_is_0(dead_unit):
    dead_unit.rewrite(0, 1.5, [cut(0), cut(2), empty(5), empty(5), *LEFT_HALF])
    dead_unit.assert_rejected("not proved empty")


def test_another_network_and_a_damaged_file_are_rejected(dead_unit):
    intact = dead_unit.file.read_bytes()
    dead_unit.file.write_bytes(intact[:20] + bytes([intact[20] ^ 1]) + intact[21:])
    dead_unit.assert_rejected("checksum")
    dead_unit.file.write_bytes(intact)
    layers = [([[-1], [1]], [0, 0]), ([[1, 0], [0, 1]], [0, 0]), ([[1, 6]], [0])]
    save(dead_unit.model, layers, "relu")
    dead_unit.assert_rejected("another network")


def test_a_randomised_claim_is_checked_as_an_ellipsoid(proof):
    def retagged(node, limit):
        if node[0] not in ELLIPSOIDS:
            return node
        return bytes([RANDOMISED]) + f64(min(limit, *struct.unpack("<d", node[1:9]))) + node[9:]

    lower, upper = proof.report["lower"], proof.report["upper"]
    proof.rewrite(lower, upper, [retagged(node, upper) for node, _ in proof.nodes])
    assert proof.second_checker().returncode == 0
    if any(node[0] in ELLIPSOIDS for node, _ in proof.nodes):
        proof.rewrite(0, upper, [retagged(node, 0) for node, _ in proof.nodes])
        assert "a leaf does not prove its bound" in proof.second_checker().stderr


@pytest.mark.parametrize(
    ("widths", "activation", "question", "way"),
    [
        ((3, 6, 2), "relu", {}, "linear pieces"),
        ((9, 5, 1), "abs", {"domain": "box:-1,1", "norm": "inf"}, "linear pieces"),
        ((1, 4, 3, 2), "tanh", {"domain": "box:-2,2", "gap": 0.02}, "halving"),
        ((2, 3, 3, 1), "sigmoid", {"domain": "box:-1,1", "norm": "1", "gap": 0.2}, "halving"),
    ],
)
def test_two_layers_and_smooth_units_are_proved_anew(
    tmp_path, command, widths, activation, question, way
):
    model, file = tmp_path / "model.safetensors", tmp_path / "model.cert"
    save(model, random_layers(1, widths), activation)
    report = command("certify", model, certificate=file, threads=1, **question)
    done = second_checker(model, file)
    assert f"accepted: {report['lower']} <= L <= {report['upper']}," in done.stdout, done.stderr
    assert way in done.stdout
    body = file.read_bytes()[:-4]
    seal(file, body[:16] + f64(0, report["lower"] * 0.99) + body[32:])
    assert "a leaf does not prove its bound" in second_checker(model, file).stderr
    seal(file, body[:16] + f64(report["lower"] * (1 + 1e-9)) + body[24:])
    assert "the witness is not that steep" in second_checker(model, file).stderr


def assert_values_are_checked(files, stated, false):
    """`stated` is one of the certificate's bounds, but for rounding."""
    done = second_checker(*files)
    assert done.returncode == 0, done.stderr
    body, lowered = bytearray(files[1].read_bytes()[:-4]), 0
    for place in range(len(body) - 7):
        if abs(struct.unpack_from("<d", body, place)[0] - stated) < 1e-9:
            body[place : place + 8], lowered = f64(false), lowered + 1
    assert lowered
    seal(files[1], body)
    assert "a stated bound does not hold" in second_checker(*files).stderr
    return done.stdout


@pytest.mark.parametrize("activation", ["relu", "hardtanh", "tanh"])
def test_ranges_are_proved_anew(tmp_path, command, activation):
    files = tmp_path / "model.safetensors", tmp_path / "model.cert"
    save(files[0], random_layers(2, (3, 4, 3, 2)), activation)
    box = {"lower": (0, 1, -1), "upper": (1, 1, 1)}
    report = command("range", files[0], certificate=files[1], gap=0.02, **box)
    said = assert_values_are_checked(files, report["most"][1], report["most_attained"][1] - 1e-3)
    assert f"[{report['least'][1]}, {report['most'][1]}]" in said


def test_sensitivity_is_proved_anew(tmp_path, command):
    files = tmp_path / "model.safetensors", tmp_path / "model.cert"
    save(files[0], [([[1, 1], [1, -1]], [0, 0]), ([[1, -2]], [7]), ([[1]], [0])], "relu")
    np.save(tmp_path / "states.npy", [[0.0, 0.0], [-5.0, 0.0]])
    command("sensitivity", files[0], tmp_path / "states.npy", noise=0.25, certificate=files[1])
    # Around the first state the output goes from 6 to 7.5.
    said = assert_values_are_checked(files, 7.5, 7.49)
    assert said.count("accepted") == 2


@pytest.mark.parametrize(("norm", "power"), [("inf", 1), ("1", 1), ("2", 2)])
def test_differences_are_proved_anew(tmp_path, command, norm, power):
    files = tmp_path / "a.safetensors", tmp_path / "diff.cert", tmp_path / "b.safetensors"
    layers = random_layers(3, (2, 3, 3, 2))
    save(files[0], layers, "relu")
    save(files[2], [(weight.round(1), bias) for weight, bias in layers], "relu")
    asked = {"domain": "box:-1,1", "norm": norm, "gap": 0.1, "certificate": files[1]}
    largest = command("diff", files[0], files[2], **asked)["largest"]
    assert "second model" in second_checker(*files[:2]).stderr
    assert_values_are_checked(files, largest["upper"] ** power, (0.98 * largest["lower"]) ** power)
