"""Edge cases and devices of Eq. 1-3. The derivations are checked in their notebooks."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hgnet_mgnn.znerd.decomposition import decompose, with_divergent
from hgnet_mgnn.znerd.tcqk import TCQKAttention, convolve

seeds = st.integers(0, 2**16)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@given(seeds, st.lists(st.integers(1, 3), max_size=2), st.integers(2, 6), st.integers(1, 5), st.integers(-8, 8))
def test_decompose_is_the_least_squares_split_at_any_shape_and_scale(seed, batch, tokens, dim, exponent):
    torch.manual_seed(seed)
    x = torch.randn(*batch, tokens, dim, dtype=torch.float64)
    sustaining, divergent = (part / 10**exponent for part in decompose(x * 10**exponent))
    previous, change = x[..., :-1, :, None], x.diff(dim=-2)
    assert_close(sustaining[..., 1:, :], (previous @ previous.pinverse() @ change[..., None])[..., 0])
    assert_close((sustaining + divergent)[..., 1:, :], change)
    assert not sustaining[..., 0, :].any() and not divergent[..., 0, :].any()


@given(seeds, st.lists(st.integers(1, 4), min_size=1, max_size=4))
def test_packed_sequences_do_not_see_each_other(seed, lengths):
    torch.manual_seed(seed)
    sequences = [torch.randn(length, 3) for length in lengths]
    first = torch.cat([torch.arange(length) == 0 for length in lengths])
    assert_close(with_divergent(torch.cat(sequences), first), torch.cat([with_divergent(s) for s in sequences]))


@pytest.mark.parametrize("shape", [(0, 4), (1, 4), (0, 3, 4), (2, 1, 4)])
def test_no_predecessor_means_no_parts(shape):
    assert_close(decompose(torch.randn(shape)), (torch.zeros(shape), torch.zeros(shape)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e3])
def test_decompose_keeps_its_precision_and_stays_finite(dtype, scale):
    x = (scale * torch.randn(6, 384)).to(dtype)
    x[2] = 0
    parts = decompose(x.requires_grad_())
    expected = tuple(part.to(dtype) for part in decompose(x.double()))
    assert_close(parts, expected, rtol=0, atol=20 * scale * torch.finfo(dtype).eps)
    assert torch.autograd.grad(parts[1].sum(), x)[0].isfinite().all()


@given(seeds, st.lists(st.integers(1, 9), min_size=1, max_size=4), st.sampled_from([(1,), (3, 9), (1, 3, 5, 7)]))
def test_attention_does_not_depend_on_the_batch(seed, lengths, widths):
    torch.manual_seed(seed)
    layer, x = TCQKAttention(16, 4, widths), torch.randn(len(lengths), max(lengths), 16)
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    together = layer(torch.where(mask[..., None], x, 1e4), mask)
    for row, length in enumerate(lengths):
        assert_close(together[row, :length], layer(x[None, row, :length], mask[None, row, :length])[0])


def test_padding_on_the_left_gets_no_gradient():
    layer, x = TCQKAttention(16), torch.randn(1, 7, 16, requires_grad=True)
    mask = torch.arange(7)[None] >= 3
    (gradient,) = torch.autograd.grad(layer(x, mask)[mask].square().sum(), x)
    assert not gradient[~mask].any() and gradient[mask].all()


def test_a_row_of_nothing_but_padding_stays_finite():
    layer, x = TCQKAttention(16), torch.randn(2, 3, 16)
    out = layer(x, torch.tensor([[True] * 3, [False] * 3]))
    assert out.isfinite().all()
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(out[0].sum(), list(layer.parameters())))


def test_the_convolution_has_the_right_gradient():
    x, kernel = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(2, 4, 3), (3, 5)])
    assert torch.autograd.gradcheck(convolve, (x, kernel, torch.tensor([[True] * 4, [True, True, False, False]])))


@pytest.mark.parametrize(
    ("heads", "widths"), [(8, ()), (8, (2, 3)), (8, (-1,)), (0, (1,)), (3, (1,)), (2, (1, 3, 5, 7))]
)
def test_impossible_layouts_are_refused(heads, widths):
    with pytest.raises(ValueError, match="widths"):
        TCQKAttention(16, heads, widths)


def block(layer, x, mask):
    return layer(with_divergent(x, first=~mask), mask)


@pytest.fixture
def inputs():
    return TCQKAttention(16), torch.randn(2, 5, 8), torch.tensor([[True] * 5, [True] * 3 + [False] * 2])


def test_no_tensor_is_made_on_the_default_device(inputs):
    expected = block(*inputs)
    with torch.device("meta"):
        found = block(*inputs)
    assert_close(found, expected)


def test_bfloat16_is_close(inputs):
    layer, x, mask = inputs
    expected = block(layer, x, mask)
    assert_close(block(layer.bfloat16(), x.bfloat16(), mask), expected.bfloat16(), rtol=0, atol=0.03)


@needs_gpu
def test_a_gpu_agrees_with_the_cpu(inputs):
    assert_close(block(*(copy.deepcopy(each).cuda() for each in inputs)).cpu(), block(*inputs), rtol=0, atol=2e-3)
