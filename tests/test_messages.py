"""Edge cases and devices of Eq. 4-5, dense and over edges. The derivations are checked in their notebooks."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hgnet_mgnn.hgnet.latent import LatentRelations, pair_mask, soft_edges
from hgnet_mgnn.hgnet.messages import ThreeChannelLayer
from hgnet_mgnn.hgnet.sparse_messages import sparse_layer
from hgnet_mgnn.lab.speed_messages import concatenated_logits, peak_bytes, speed_messages

seeds, channels = st.integers(0, 2**16), st.sampled_from([1, 3])


def modules(channels=3, seed=0):
    torch.manual_seed(seed)
    return LatentRelations(8, none_bias=0.0), ThreeChannelLayer(8, channels)


def dense(latent, layer, h, real):
    return layer(h, *soft_edges(latent(h), pair_mask(real)))


def sparse(latent, layer, h, real):
    edges = pair_mask(real).nonzero().T
    return sparse_layer(layer, h, edges, *soft_edges(latent(h, edges)))


@given(seeds, channels, st.lists(st.integers(0, 5), min_size=1, max_size=4))
def test_a_graph_does_not_depend_on_its_batch(seed, channels, sizes):
    latent, layer = modules(channels, seed)
    h, real = torch.randn(len(sizes), max(sizes), 8), torch.arange(max(sizes)) < torch.tensor(sizes)[:, None]
    together = dense(latent, layer, torch.where(real[..., None], h, 1e4), real)
    for row, size in enumerate(sizes):
        assert_close(together[row, :size], dense(latent, layer, h[row, :size], real[row, :size]))


@given(seeds, channels, st.integers(0, 7), st.floats(0, 1))
def test_any_edge_list_in_any_order_equals_the_masked_dense_layer(seed, channels, nodes, density):
    latent, layer = modules(channels, seed)
    h, pairs = torch.randn(nodes, 8), torch.rand(nodes, nodes) < density
    edges = pairs.nonzero()[torch.randperm(int(pairs.sum()))].T
    expected = layer(h, *soft_edges(latent(h), pairs))
    assert_close(sparse_layer(layer, h, edges, *soft_edges(latent(h, edges))), expected)


@pytest.mark.parametrize("shape", [(1, 1, 8), (2, 70, 8), (900, 5, 8)])
def test_blocks_give_the_values_and_gradients_of_concatenated_pairs(shape):
    latent = modules()[0].double()
    h = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    found, expected = latent(h), torch.stack([concatenated_logits(latent, graph) for graph in h])
    assert_close(found, expected)
    inputs, probe = [h, *latent.parameters()], torch.randn_like(found)
    assert_close(torch.autograd.grad(found, inputs, probe), torch.autograd.grad(expected, inputs, probe))


def test_an_empty_batch_gives_an_empty_result():
    assert dense(*modules(), torch.zeros(0, 0, 8), torch.zeros(0, 0, dtype=torch.bool)).shape == (0, 0, 8)


def test_extreme_logits_give_probabilities():
    assert_close(soft_edges(torch.tensor([[1e4, -1e4, 0], [-1e4, 1e4, 0]])), tuple(torch.eye(2)))


def test_two_channels_are_refused():
    with pytest.raises(ValueError, match="1 or 3"):
        ThreeChannelLayer(8, channels=2)


@pytest.mark.parametrize("training", [False, True])
def test_256_nodes_take_under_a_quarter_of_the_memory_of_concatenated_pairs(training):
    latent, h = LatentRelations(256), torch.randn(256, 256)
    with torch.set_grad_enabled(training):
        assert (
            256 * 256 * 3 * 4 < peak_bytes(lambda: latent(h)) < peak_bytes(lambda: concatenated_logits(latent, h)) / 4
        )


def test_the_benchmark_reports_consistent_rows_and_leaves_the_seed_alone():
    state = torch.get_rng_state()
    rows = speed_messages(nodes=8, dim=8, repeats=1)
    assert [row["ratio"] for row in rows] == [row["baseline_seconds"] / row["seconds"] for row in rows]
    assert len({row["work"] for row in rows}) == 2 and torch.equal(torch.get_rng_state(), state)


@pytest.fixture(params=[1, 3])
def inputs(request):
    return *modules(request.param), torch.randn(5, 8), torch.arange(5) < 4


@pytest.mark.parametrize("form", [dense, sparse])
def test_no_tensor_is_made_on_the_default_device(form, inputs):
    expected = form(*inputs)
    with torch.device("meta"):
        found = form(*inputs)
    assert_close(found, expected)


@pytest.mark.parametrize("form", [dense, sparse])
def test_bfloat16_is_close(form, inputs):
    with torch.autocast("cpu", torch.bfloat16):
        found = form(*inputs)
    assert_close(found.float(), form(*inputs), rtol=0, atol=0.03)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("form", [dense, sparse])
def test_a_gpu_agrees_with_the_cpu(form, inputs):
    assert_close(form(*(copy.deepcopy(each).cuda() for each in inputs)).cpu(), form(*inputs), rtol=0, atol=1e-4)
