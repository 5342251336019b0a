"""The closed forms, against doing it the long way."""

import pytest
import torch

from askless.learning.default.expected_error import Imagined
from askless.learning.default.kernel import (
    Expansion,
    Features,
    Mix,
    lower_gram,
    shared_terms,
    text_kernel,
)
from askless.learning.default.posterior import LeaveOneOut, factor, influence, regress
from askless.learning.default.tensors import greatest, one_hot, products
from askless.learning.default.terms import BUCKETS
from tests.learning.world import World, transactions

NOISE, SEEN = 0.05, 30


@pytest.fixture(scope="module")
def groups():
    return Features.of(World(transactions(900, merchants=None)).pool.features, Mix())


@pytest.fixture(scope="module")
def gram(groups):
    return text_kernel(groups, groups, Mix()).double()


@pytest.fixture(scope="module")
def targets(gram):
    return torch.eye(4).to(gram)[torch.arange(len(gram)) * 7 % 4]


def refit(gram, targets, seen):
    covariance = gram[seen][:, seen] + NOISE * torch.eye(len(seen)).to(gram)
    return gram[:, seen] @ torch.linalg.solve(covariance, targets[seen])


def test_an_imagined_answer_moves_the_means_as_refitting_does(gram, targets):
    seen, candidates = list(range(SEEN)), torch.tensor([5, 40, 77], device=gram.device)
    lower = factor(gram[:SEEN, :SEEN], torch.full((SEEN,), NOISE).to(gram))
    moves = influence(lower, gram[:, :SEEN], gram[:, candidates], candidates, torch.tensor(NOISE))
    before = refit(gram, targets, seen)
    for candidate, move in zip(candidates.tolist(), moves, strict=True):
        imagined = before + move[:, None] * (targets[candidate] - before[candidate])
        assert torch.allclose(imagined, refit(gram, targets, [*seen, candidate]), atol=1e-5)


def test_leaving_one_out_equals_refitting_without_it(gram, targets):
    fitted = regress(gram[:SEEN, :SEEN].clone(), torch.tensor(NOISE).to(gram), targets[:SEEN])
    for out in range(SEEN):
        others = [index for index in range(SEEN) if index != out]
        assert torch.allclose(fitted.left_out[out], refit(gram, targets, others)[out], atol=1e-5)


def test_the_gradient_of_leaving_one_out_equals_finite_differences(gram, targets):
    def left_out(square, values):
        return LeaveOneOut.apply(square + square.T + torch.eye(6).to(gram), values)

    inputs = (part.clone().requires_grad_() for part in (gram[:6, :6], targets[:6]))
    assert torch.autograd.gradcheck(left_out, tuple(inputs))


def test_the_lower_triangle_is_enough_at_any_size(groups, gram, targets):
    fitted = regress(lower_gram(groups, Mix()).double(), torch.tensor(NOISE).to(gram), targets)
    others = list(range(1, len(gram)))
    assert torch.allclose(fitted.left_out[0], refit(gram, targets, others)[0], atol=1e-3)


def test_shared_terms_are_the_sparse_product(groups):
    places = torch.stack([groups.owners(), groups.terms])
    sparse = torch.sparse_coo_tensor(
        places, groups.weights, (len(groups), BUCKETS), check_invariants=True
    )
    dense = sparse.index_select(1, groups.terms.unique()).to_dense()
    assert len(groups) > 256
    assert torch.allclose(shared_terms(groups, groups), dense @ dense.T, atol=1e-5)


def test_an_expansion_equals_the_kernel_times_the_duals(groups, gram, targets):
    expansion = Expansion(groups.part(0, SEEN), targets[:SEEN].float(), Mix())
    assert torch.allclose(expansion.at(groups).double(), gram[:, :SEEN] @ targets[:SEEN], atol=1e-3)


def test_the_regrets_equal_those_of_moving_every_logit():
    torch.manual_seed(0)
    before, own = (3 * torch.randn(20, 9, 6)).softmax(2), (2 * torch.randn(20, 6)).softmax(1)
    step, answers = 7 * torch.rand(20, 9), own.topk(3).indices
    imagined = Imagined(before, step, own, answers)
    for place, answer in enumerate(answers.T):
        after = (before.log() + step[:, :, None] * (one_hot(answer, 6) - own)[:, None]).softmax(2)
        by_log = (after * (after / before).log()).sum(2) / 2
        by_label = after.amax(2) - after.gather(2, before.argmax(2, keepdim=True))[:, :, 0]
        assert torch.allclose(imagined.log_regret()[:, :, place], by_log, atol=1e-4)
        assert torch.allclose(imagined.zero_one_regret()[:, :, place], by_label, atol=1e-5)


@pytest.mark.parametrize("width", [3, 48, 384, 385, 2001])
def test_the_greatest_values_are_those_of_a_full_sort(width):
    values = torch.rand(30, width, generator=torch.Generator().manual_seed(width))
    found = values.gather(1, greatest(values, 48)).sort(descending=True).values
    assert torch.equal(found, values.sort(descending=True).values[:, :48])


def test_large_products_equal_the_matrix_product():
    left, right = torch.randn(2, 129, 1100, generator=torch.Generator().manual_seed(0)).mT
    assert torch.allclose(products(left, right), left @ right.T, atol=1e-3)
