"""The hierarchy and abstraction losses, dense and sparse: edge cases, precision and devices."""

import math

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hgnet_mgnn.hgnet.abstraction import AbstractionField, abstraction_loss, depth_targets
from hgnet_mgnn.hgnet.hierarchy import acyclicity_loss, hierarchy_loss, separation_loss
from hgnet_mgnn.hgnet.sparse_hierarchy import (
    _triangles,
    estimate_acyclicity,
    pruning_bounds,
    sparse_acyclicity_loss,
    sparse_separation_loss,
)
from hgnet_mgnn.lab.speed_losses import acyclicity_speed, noisy_taxonomy, sparse_speed

N = 9
pairs = st.lists(st.tuples(st.integers(0, N - 1), st.integers(0, N - 1)), max_size=30)  # with loops and repeats
seeds = st.integers(0, 1000)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def as_edges(pairs, seed):
    weights = torch.rand(len(pairs), generator=seeded(seed), dtype=torch.float64)
    return torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T, weights.requires_grad_()


def dense(edges, weights, n):
    return weights.new_zeros(n, n).index_put(tuple(edges), weights, accumulate=True)


def with_gradient(loss, x):
    return loss, torch.autograd.grad(loss.sum(), x)[0]


def by_library(A):
    return (torch.matrix_exp(A * A).diagonal(dim1=-2, dim2=-1) - 1).sum(-1)


@given(seeds, st.integers(1, 12), st.sampled_from([1e-3, 0.3, 1.0, 2.0]))
def test_acyclicity_matches_autograd_in_float64(seed, n, scale):
    A = (scale * (2 * torch.rand(2, 3, n, n, generator=seeded(seed)) - 1)).requires_grad_()
    wanted, slope = with_gradient(by_library(A.double()), A)
    assert_close(with_gradient(acyclicity_loss(A), A), (wanted.float(), slope), rtol=1e-4, atol=1e-12)


def test_a_heavy_dag_with_one_light_cycle_stays_exact():
    A = 20 * torch.rand(12, 12, generator=seeded(), dtype=torch.float64).triu(1)
    assert acyclicity_loss(A.float()) == 0
    A[11, 0] = 1e-7
    assert_close(acyclicity_loss(A.float()), by_library(A).float(), rtol=1e-4, atol=0)


def test_second_derivative():
    assert torch.autograd.gradgradcheck(hierarchy_loss, torch.rand(2, 3, 3, dtype=torch.float64, requires_grad=True))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0), (2, 3, 3)])
def test_nothing_gives_zero(shape):
    A = torch.zeros(shape, requires_grad=True)
    assert_close(with_gradient(hierarchy_loss(A), A), (torch.tensor(0.0), torch.zeros(shape)))


def test_odd_matrices():
    assert_close(acyclicity_loss(torch.tensor([[False, True], [True, False]])).item(), 2 * math.cosh(1) - 2)
    assert acyclicity_loss(torch.full((3, 3), torch.nan)).isnan()
    assert sparse_acyclicity_loss(torch.tensor([[0], [1]]), torch.tensor([torch.nan]), 2).isnan()
    for loss in (acyclicity_loss, separation_loss):
        with pytest.raises(ValueError, match="square"):
            loss(torch.zeros(2, 3))
    with pytest.raises(ValueError, match="4 steps"):
        estimate_acyclicity(*noisy_taxonomy(64), 64, steps=3)


@given(pairs, seeds)
def test_sparse_losses_match_dense(pairs, seed):
    edges, weights = as_edges(pairs, seed)
    for sparse, full in [(sparse_acyclicity_loss, by_library), (sparse_separation_loss, separation_loss)]:
        wanted = with_gradient(full(dense(edges, weights, N)), weights)
        assert_close(with_gradient(sparse(edges, weights, N, epsilon=0), weights), wanted)


@given(pairs, seeds, st.floats(0, 1.5))
def test_pruning_loses_no_more_than_its_bound(pairs, seed, epsilon):
    graph = (*as_edges(pairs, seed), N)
    for loss, bound in zip(
        (sparse_acyclicity_loss, sparse_separation_loss), pruning_bounds(*graph, epsilon), strict=True
    ):
        assert -1e-9 <= loss(*graph, 0) - loss(*graph, epsilon) <= bound + 1e-9


def test_no_nodes():
    graph = (*as_edges([], 0), 0)
    assert sparse_acyclicity_loss(*graph) == sparse_separation_loss(*graph) == sum(pruning_bounds(*graph)) == 0


def test_triangles_do_not_depend_on_the_block_size():
    edges, _ = noisy_taxonomy(64)
    whole = _triangles(edges, 64, False)
    assert whole.shape[1] > 100 and torch.equal(_triangles(edges, 64, False, paths_at_once=5), whole)


@pytest.mark.parametrize("n", [2, 3, 5])
def test_the_estimate_survives_a_krylov_space_that_ends_early(n):
    edges, weights = torch.stack([torch.arange(n), torch.arange(n).roll(1)]), torch.full((n,), 0.9, requires_grad=True)
    wanted = with_gradient(acyclicity_loss(dense(edges, weights, n)), weights)
    got = with_gradient(estimate_acyclicity(edges, weights, n, probes=2000, generator=seeded()), weights)
    assert_close(got, wanted, rtol=0, atol=0.01)


@pytest.mark.parametrize("flat", [False, True])
def test_a_large_component_is_estimated_closely_and_repeatably(flat):
    edges, weights = noisy_taxonomy(600)
    weights = (torch.full_like(weights, 1 / 3) if flat else weights).requires_grad_()
    wanted = acyclicity_loss(dense(edges, weights, 600))
    first, again, other = (sparse_acyclicity_loss(edges, weights, 600, generator=seeded(seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert_close(first, wanted, rtol=0.15 if flat else 0.005, atol=0)


@given(pairs)
def test_depth_targets_order_any_graph(pairs):
    targets, graph = depth_targets(iter(pairs)), nx.DiGraph(pairs)
    for parent, child in pairs:
        if nx.has_path(graph, child, parent):
            assert targets.get(parent) == targets.get(child)
        else:
            assert 1 >= targets[parent] > targets[child] >= 0
    for node in graph:
        above, below = nx.ancestors(graph, node), nx.descendants(graph, node)
        assert (node in targets) == (above != below)
        if node in targets:
            assert (targets[node] == 1, targets[node] == 0) == (above <= below, below <= above)


def test_depth_targets_on_a_long_chain():
    assert depth_targets((v, v + 1) for v in range(4000))[1000] == 0.75


@pytest.mark.parametrize(
    ("targets", "wanted"), [([], 0), ([math.nan], 0), ([1.0], 1.5 * 0.64), ([0.0], 1.5 * 0.04), ([0.5], 0.5 * 0.09)]
)
def test_abstraction_with_empty_sets(targets, wanted):
    scores = torch.full((len(targets),), 0.2, requires_grad=True)
    loss, gradient = with_gradient(abstraction_loss(scores, as_edges([], 0)[0], torch.tensor(targets)), scores)
    assert loss.item() == pytest.approx(wanted) and gradient.isfinite().all()


def every_loss(device):
    """A function that gives each loss and its gradient, from inputs made now on `device`."""
    torch.manual_seed(0)
    edges, weights = (x.to(device) for x in noisy_taxonomy(64))
    field, h, targets = AbstractionField(8).to(device), torch.randn(64, 8).to(device), torch.rand(64).round().to(device)
    weights.requires_grad_()

    def forward():
        return [
            hierarchy_loss(dense(edges, weights, 64)),
            sparse_acyclicity_loss(edges, weights, 64),
            sparse_acyclicity_loss(edges, weights, 64, exact_up_to=8, generator=seeded()),
            sparse_separation_loss(edges, weights, 64),
            abstraction_loss(field(h), edges, targets),
        ]

    def compute(autocast=False):
        with torch.autocast(device, torch.bfloat16, enabled=autocast):
            losses, bounds = forward(), pruning_bounds(edges, weights, 64)
        return [*losses, *bounds, *torch.autograd.grad(sum(losses), [weights, field.direction])]

    return compute


def test_losses_follow_their_inputs_device():
    compute = every_loss("cpu")
    with torch.device("meta"):
        got = compute()
    assert_close(got, compute())


def test_autocast_changes_nothing():
    compute = every_loss("cpu")
    assert_close(compute(autocast=True), compute())


def test_bfloat16_inputs_are_summed_in_float32():
    A = torch.rand(4, 6, 6).bfloat16().requires_grad_()
    assert_close(with_gradient(hierarchy_loss(A), A), with_gradient(hierarchy_loss(A.float()), A))


def test_dense_losses_never_read_a_value_from_the_device():
    with torch.device("meta"):  # a meta tensor has no values, so reading one raises
        h, A = torch.empty(5, 8), torch.empty(2, 5, 5, requires_grad=True)
        loss = abstraction_loss(AbstractionField(8)(h), torch.zeros(2, 3, dtype=torch.long), torch.empty(5))
        loss = loss + hierarchy_loss(A)
        loss.backward()
    assert loss.shape == () and A.grad.shape == A.shape


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_matches_cpu():
    assert_close(every_loss("cuda")(), every_loss("cpu")(), check_device=False, rtol=1e-3, atol=1e-4)


def test_speed_rows():
    for row in acyclicity_speed([16], 1) + sparse_speed([64], 1):
        assert list(row) == ["work", "baseline", "baseline_seconds", "seconds", "ratio", "note"]
        assert row["ratio"] == row["baseline_seconds"] / row["seconds"]
