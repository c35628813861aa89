"""pairsum.torch, and tensors as the input of neighbours and log-sums."""

import re
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pairsum
import pytest
from numpy.testing import assert_allclose, assert_array_equal

torch = pytest.importorskip("torch")
functions = pytest.importorskip("pairsum.torch")

KERNELS = ["gaussian", "laplacian", "matern32", "matern52"]
METRICS = ["euclidean", "sqeuclidean", "cosine", "manhattan", *KERNELS]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def leaf(rng, device):
    """Makes a tensor that wants its gradient, from values or at random from a shape."""

    def make(*shape, values=None, dtype=torch.float64):
        values = rng.normal(size=shape) if values is None else values
        return torch.tensor(values, dtype=dtype, device=device, requires_grad=True)

    return make


def method(metric):
    return {"metric": metric, "bandwidth": 1.3 if metric in KERNELS else None}


def check_gradients(function, *tensors):
    assert torch.autograd.gradcheck(function, tensors, atol=1e-7, rtol=1e-6)
    # The check above takes one result at a time, so its gradients never have both signs.
    assert torch.autograd.gradcheck(function, tensors, atol=1e-7, rtol=1e-6, fast_mode=True)


def on_host(tensor):
    return tensor.detach().cpu().numpy()


@pytest.mark.parametrize(
    ("name", "metric"),
    [*(("matvec", each) for each in METRICS), *(("logsumexp", each) for each in KERNELS)],
)
def test_sums_and_their_gradients(leaf, name, metric):
    ours, plain = (partial(getattr(each, name), **method(metric)) for each in (functions, pairsum))
    X, alpha, targets = leaf(4, 2), leaf(4), leaf(3, 2)
    expected = plain(on_host(X), on_host(alpha), targets=on_host(targets))
    assert_allclose(on_host(ours(X, alpha, targets=targets)), expected, rtol=1e-10)
    check_gradients(lambda X, alpha, targets: ours(X, alpha, targets=targets), X, alpha, targets)
    check_gradients(ours, X, alpha)


@pytest.mark.parametrize("function", [functions.matvec, functions.logsumexp])
def test_columns_vectors_and_tensors_that_stay_fixed(leaf, function):
    def sums(X, alpha=None, targets=None):
        y = function(X, alpha, targets=targets, **method("matern52"))
        return y * y.new_tensor([1, -2, 3]).reshape(-1, *[1] * (y.dim() - 1))

    check_gradients(sums, leaf(3))
    check_gradients(sums, leaf(3, 2), leaf(3, 1))
    check_gradients(sums, leaf(3, 2), leaf(3, 2))
    for free in range(3):
        tensors = leaf(2, 2), leaf(2, 2), leaf(3, 2)
        check_gradients(sums, *(t.requires_grad_(i == free) for i, t in enumerate(tensors)))
    check_gradients(lambda *tensors: sums(*tensors).sum(), leaf(2, 2), leaf(2), leaf(3, 2))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("unbiased", [False, True])
def test_the_energy_distance_and_its_gradients(leaf, metric, unbiased):
    X, Y, options = leaf(4, 2), leaf(3, 2), method(metric) | {"unbiased": unbiased}
    expected = pairsum.energy_distance(on_host(X), on_host(Y), **options)
    assert functions.energy_distance(X, Y, **options).item() == pytest.approx(expected, abs=1e-11)
    check_gradients(partial(functions.energy_distance, **options), X, Y)


@pytest.mark.parametrize("name", ["matvec", "logsumexp", "energy_distance"])
def test_several_devices_give_the_gradients_of_one(leaf, device, name):
    given = leaf(300, 3), leaf(300, 3)

    def gradients(**where):
        total = getattr(functions, name)(*given, **method("gaussian"), **where).sum()
        return [on_host(each) for each in torch.autograd.grad(total, given)]

    one = [0 if device == "cuda" else "cpu"]
    assert_array_equal(gradients(devices=one * 3), gradients(devices=one))
    with pytest.raises(ValueError, match="devices"):
        gradients(devices="both")


def test_a_bandwidth_that_is_a_tensor_gets_a_gradient(leaf):
    X, Y = leaf(4, 2).detach(), leaf(3, 2).detach()
    check_gradients(lambda h: functions.logsumexp(X, targets=Y, bandwidth=h), leaf(values=[0.5, 2]))
    check_gradients(lambda h: functions.matvec(X, metric="laplacian", bandwidth=h), leaf(values=2))
    plain = functions.energy_distance(X, Y, metric="gaussian", bandwidth=2)
    assert torch.equal(functions.energy_distance(X, Y, metric="gaussian", bandwidth=[2, 2]), plain)


def test_the_default_bandwidth_serves_both_passes(leaf):
    X, targets = leaf(30, 2), 5 * leaf(9, 2).detach()
    used = pairsum.Operator(on_host(X), targets=on_host(targets), metric="gaussian").bandwidth
    sums = (functions.logsumexp(X, targets=targets, bandwidth=h).sum() for h in (None, used))
    assert_allclose(*(on_host(torch.autograd.grad(each, X)[0]) for each in sums), atol=1e-11)


def test_equal_points_have_finite_gradients(leaf):
    X = leaf(values=[[0, 0], [0, 0], [3, 4]])
    functions.matvec(X).sum().backward()
    assert_allclose(on_host(X.grad), [[-1.2, -1.6], [-1.2, -1.6], [2.4, 3.2]], rtol=1e-11)
    X = leaf(values=[0, 0, 1])
    functions.matvec(X, metric="matern32", bandwidth=1).sum().backward()
    assert_allclose(on_host(X.grad), [1.061527238, 1.061527238, -2.123054476], rtol=1e-9)


def test_gradients_in_the_tail_and_of_weights_that_are_zero(leaf):
    X, target = leaf(values=[0, 60]), leaf(values=[0])
    for logs, expected in ([-np.inf, 0], [0, -60, 0, 1, 60]), ([-np.inf] * 2, [0] * 5):
        tensors = X, leaf(values=logs), target
        log_y = functions.logsumexp(*tensors[:2], targets=target, bandwidth=1)
        assert_allclose(on_host(torch.cat(torch.autograd.grad(log_y, tensors))), expected, 1e-8)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_narrow_and_strided_tensors(leaf, dtype):
    X, targets = leaf(64, 300, dtype=dtype), leaf(200, 64, dtype=dtype)
    y = functions.matvec(X.T, targets=targets)
    assert (y.dtype, y.device) == (torch.float32, X.device)
    exact = torch.cdist(targets.double(), X.T.double()).sum(1)
    assert_allclose(on_host(y), on_host(exact), rtol=1e-5)
    gradients = (torch.autograd.grad(each.sum(), (X, targets)) for each in (y, exact))
    for found, expected in zip(*gradients, strict=True):
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=2 * torch.finfo(dtype).eps)


def test_a_gradient_may_exceed_float32_before_it_is_scaled(leaf):
    X, alpha = (leaf(values=each, dtype=torch.float32) for each in ([0, 1e-15], [1e25, 1e25]))
    y = functions.matvec(X, alpha.detach(), metric="gaussian", bandwidth=1e-15)
    gradient = torch.autograd.grad(y, X, y.new_tensor([1e-10, 0]))[0]
    assert_allclose(on_host(gradient), np.exp(-0.5) * np.array([1e30, -1e30]), rtol=1e-4)


@pytest.mark.parametrize("function", [functions.matvec, functions.logsumexp])
def test_what_a_training_loop_does(leaf, function):
    X = leaf(5, 2)
    with torch.no_grad():
        assert not function(X).requires_grad
    plain = torch.autograd.grad(function(X).sum(), X)[0]
    assert torch.equal(torch.autograd.grad(function(X).add_(1).sum(), X)[0], plain)
    assert torch.autograd.grad(function(X).sum() * np.inf, X)[0].isnan().all()
    with pytest.raises(RuntimeError, match="second derivatives"):
        torch.autograd.grad(function(X).sum(), X, create_graph=True)
    y = function(X)
    X.detach().add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: functions.matvec(on_host(X)), "X is a ndarray"),
        (lambda X: functions.matvec(X[None]), "3 dimensions"),
        (lambda X: functions.matvec(X, X[1:, 0]), "alpha"),
        (lambda X: functions.matvec(X, targets=X[:0]), "targets is empty"),
        (lambda X: functions.matvec(X.to("meta")), "device"),
        (lambda X: functions.logsumexp(X, bandwidth=[1, 2, 3]), "each of the 2 features"),
        (lambda X: functions.logsumexp(X, bandwidth=-X[0]), "positive"),
        (lambda X: functions.energy_distance(X, X[:, 0]), "Y has 1 features"),
        (lambda X: functions.matvec(X, targets=X[0]), r"targets\[None\]"),
        (lambda X: functions.energy_distance(X, X / 0), "Y: row 0, column 0"),
        (lambda X: functions.energy_distance(X, X[:1], unbiased=True), "Y has 1 point"),
    ],
)
def test_bad_input(device, call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.ones(3, 2, device=device))


def test_neighbours_and_log_sums_stay_on_their_device(leaf):
    X = leaf(200, 5, dtype=torch.float32).detach()
    found = *pairsum.nearest(X, 4), pairsum.logsumexp(X)
    expected = *pairsum.nearest(on_host(X), 4), pairsum.logsumexp(on_host(X))
    for tensor, array in zip(found, expected, strict=True):
        assert tensor.device == X.device
        assert_array_equal(on_host(tensor), array, strict=True)
    assert (pairsum.within_radius(X, 1) != pairsum.within_radius(on_host(X), 1)).nnz == 0


@pytest.mark.gpu
def test_work_that_is_queued_on_another_stream_is_waited_for():
    with torch.cuda.stream(torch.cuda.Stream()):
        X = torch.zeros(2, device="cuda")
        torch.cuda._sleep(100_000_000)
        X[1:].fill_(3)
        y = functions.matvec(X.requires_grad_())
        torch.cuda._sleep(100_000_000)
        (2 * y).sum().backward()
        assert_allclose(on_host(torch.cat([y, X.grad])), [3, 3, -4, 4], rtol=1e-5)


def test_the_gradient_flow_example():
    names = runpy.run_path(Path(__file__).parents[2] / "examples/gradient_flow.py")
    assert abs(names["particles"].norm(dim=1) - 1).mean() < 0.05 and names["loss"] < 1e-3


def test_the_manuals_examples():
    page = (Path(__file__).parents[2] / "docs/gradients.md").read_text()
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["log_y"] == pytest.approx([-4900.5]) and names["model"].weight.grad.norm() > 0


def test_torch_func_is_refused_with_remedies_that_work():
    batch = torch.tensor([[0.0, 1, 3], [0, 2, 6]], requires_grad=True)
    for matvec in functions.matvec, pairsum.matvec:
        with pytest.raises(RuntimeError, match="torch.autograd.grad"):
            torch.func.grad(lambda X, matvec=matvec: matvec(X).sum())(batch[0].detach())
        with pytest.raises(RuntimeError, match="torch.stack"):
            torch.func.vmap(matvec)(batch.detach())
    sums = torch.stack([functions.matvec(X) for X in batch])
    torch.testing.assert_close(sums, torch.tensor([[4.0, 3, 5], [8, 6, 10]]))
    assert_allclose(torch.autograd.grad(sums.sum(), batch)[0], [[-4, 0, 4]] * 2, atol=1e-5)
