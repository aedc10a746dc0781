"""Certificates of version 0.2.0 name networks by the order of their nodes, and by their bits."""

from pathlib import Path

import kinkbound as kb
import numpy as np
import onnx
import pytest
import torch
from earlier_models import MODELS, scaled_units

STORED = np.load(Path(__file__).parents[1] / "data/earlier_readings/0.2.0.npz")
GRAPHS = [name.removesuffix(".onnx") for name in STORED if name.endswith(".onnx")]


@pytest.mark.parametrize("name", MODELS)
def test_an_earlier_order_still_verifies(name):
    model, keywords = MODELS[name]()
    certificate = STORED[name].tobytes()
    assert kb.verify(model, certificate, **keywords).upper > 0
    assert kb.verify(kb.load_graph(model, **keywords), certificate).upper > 0


@pytest.mark.parametrize("name", GRAPHS)
def test_random_onnx_graphs_keep_their_nodes(name):
    assert kb.verify(STORED[f"{name}.onnx"].tobytes(), STORED[name].tobytes()).upper > 0


def test_an_earlier_reading_is_of_the_weights_that_were_read():
    module = scaled_units()
    with torch.no_grad():
        module[3].weight *= 2
        doubled = kb.load_graph(module)
        module[3].weight /= 2
    with pytest.raises(kb.CertificateRejected):
        kb.verify(doubled, STORED["module"].tobytes())


def test_a_large_pool_is_dense_only_where_two_layers_are_needed():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        net (float[1, 1, 1600] x) => (float[1, 1, 800] y) {
            y = AveragePool<kernel_shape = [2], strides = [2]>(x)
        }""")
    for source, keywords in ((model, {}), MODELS["pooling"]()):
        graph = kb.load_graph(source, **keywords)
        assert graph._model.two_layer() is None
        result = kb.certify(graph)
        assert result.lower <= 0.5**0.5 <= result.upper <= 0.71
        assert np.array_equal(kb.load(source, **keywords).skip, np.kron(np.eye(800), [0.5, 0.5]))
