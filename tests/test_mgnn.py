"""MGNN on tensors: the clustering against scipy, the search, the scores, and the device that it all runs on."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from torch.nn import functional as F
from torch.testing import assert_close

from hgnet_mgnn import InputError
from hgnet_mgnn.data.open_kbs import cesi_lines
from hgnet_mgnn.lab.cluster_scores import cluster_scores
from hgnet_mgnn.lab.speed_merging import search_recall
from hgnet_mgnn.mgnn.clustering import agglomerate
from hgnet_mgnn.mgnn.example import MEANINGS, example
from hgnet_mgnn.mgnn.fitting import Problem, fit
from hgnet_mgnn.mgnn.layers import LayeredGraph
from hgnet_mgnn.mgnn.loss import highest, pair_sets
from hgnet_mgnn.mgnn.metagraph import (
    canonical_weight,
    meta_terms,
    meta_vectors,
    noun_metagraph,
    noun_negative_probability,
)
from hgnet_mgnn.mgnn.sage import MGNN, sample_neighbours
from hgnet_mgnn.mgnn.search import EXACT_UP_TO, nearest_pairs, search_cells

seeds = st.integers(0, 10_000)


def unit_vectors(n, d, seed=0):
    return F.normalize(torch.from_numpy(np.random.default_rng(seed).normal(size=(n, d))), dim=1)


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


def by_scipy(vectors, cut):
    return fcluster(linkage(vectors, "average", "cosine"), cut, "distance")


@given(seeds, st.integers(2, 80), st.integers(2, 8), st.floats(0.01, 1.5))
def test_clustering_gives_scipys_partition(seed, n, d, cut):
    vectors = unit_vectors(n, d, seed)
    assert same_partition(agglomerate(vectors, cut), by_scipy(vectors, cut))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_one_giant_component_gives_scipys_partition(dtype):
    vectors, cut = unit_vectors(3000, 6).to(dtype), 0.25
    assert connected_components((vectors @ vectors.T >= 1 - cut).numpy())[0] == 1
    found = agglomerate(vectors, cut)
    assert found.max() > 100 and same_partition(found, by_scipy(vectors, cut))


@given(seeds, st.floats(0.05, 1.0))
def test_repeated_points_and_weights_give_scipys_partition(seed, cut):
    vectors, counts = unit_vectors(30, 3, seed), np.random.default_rng(seed).integers(1, 6, 30)
    repeated = np.repeat(np.arange(30), counts)
    expected = by_scipy(vectors[repeated], cut)
    assert same_partition(agglomerate(vectors, cut, counts)[repeated], expected)
    assert same_partition(agglomerate(vectors[repeated], cut), expected)


@given(seeds)
def test_a_bonus_is_scipy_on_the_changed_distances(seed):
    vectors = unit_vectors(40, 4, seed)
    bonus = sparse.triu(sparse.random_array((40, 40), density=0.2, rng=seed), 1, format="coo") * 0.5
    distances = 2 - (vectors @ vectors.T).numpy() - bonus.toarray()  # 1 more than ours, to stay positive
    expected = fcluster(linkage(distances[np.triu_indices(40, 1)], "average"), 1.3, "distance")
    assert same_partition(agglomerate(vectors, 0.3, bonus=bonus), expected)


@given(seeds)
def test_constraints_hold_at_any_cut(seed):
    vectors, groups = unit_vectors(20, 3, seed), np.r_[0, 0, 2:20]
    a, b = np.array([[1, 2, 3], [2, 3, 4]])
    labels = agglomerate(vectors, 2.0, bonus=sparse.coo_array((np.full(3, -np.inf), (a, b)), (20, 20)), groups=groups)
    assert (labels[a] != labels[b]).all() and labels[0] == labels[1] and labels.max() <= 2


def test_no_points_and_one_point():
    assert agglomerate(torch.zeros(0, 3), 0.5).tolist() == []
    assert agglomerate(unit_vectors(1, 3), 0.5).tolist() == [0]


def test_a_large_input_is_searched_by_cells_with_the_reported_recall():
    n = EXACT_UP_TO + 2000
    vectors = F.normalize(unit_vectors(n, 32) + unit_vectors(100, 32, 1).repeat(n // 100, 1), dim=1).float()
    vectors = vectors[np.random.default_rng(0).permutation(n)]
    found, exact = ({*map(tuple, nearest_pairs(vectors, 5, exact).T.tolist())} for exact in (False, True))
    recall = len(found & exact) / len(exact)
    assert 0.9 < recall < 1 and search_recall(vectors, 5) == pytest.approx(recall, abs=0.02)


def test_cesis_published_scores_for_grouping_by_normalized_subject(data_dir):
    lines = cesi_lines("base", "test")
    scores = cluster_scores([x["true_link"]["subject"] for x in lines], [x["triple_norm"][0] for x in lines])
    assert [round(scores[kind]["f1"], 1) for kind in ("macro", "micro", "pairwise")] == [58.3, 88.3, 83.5]


def test_scoring_needs_one_label_for_each_mention():
    with pytest.raises(InputError, match="2 for 1"):
        cluster_scores("ab", "a")


def whole_method(parts):
    """The paper's steps on the lessons' example: the embeddings, the losses and the clusters."""
    graph, generator = LayeredGraph(**parts), torch.Generator().manual_seed(0)
    meta = noun_metagraph(graph)
    pairs = nearest_pairs(meta_vectors(meta), 1)
    assert search_cells(meta_vectors(meta), 2, cell_size=4).device == pairs.device
    terms = meta_terms(meta, pairs)
    weights = canonical_weight(terms)
    sets = pair_sets(graph.nouns, pairs, weights > 0.7, highest(noun_negative_probability(terms), 0.2), generator)
    problem = Problem(graph.nouns, sample_neighbours(pairs, weights, 12, 4, generator), sets, steps=3)
    network = MGNN(graph.nouns.shape[1]).to(graph.nouns.device)
    fit(network, problem)
    z = network.embed(graph.nouns, problem.neighbours)
    return z, problem.losses, agglomerate(z, 0.1).tolist()


def test_no_tensor_is_made_on_the_default_device():
    parts = example()
    expected = whole_method(parts)
    assert same_partition(expected[2], MEANINGS)
    with torch.device("meta"):
        found = whole_method(parts)
    assert_close(found, expected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_cpu():
    found = whole_method({name: part.cuda() for name, part in example().items()})
    assert found[0].is_cuda
    assert_close(found, whole_method(example()), check_device=False, atol=1e-2, rtol=0)
