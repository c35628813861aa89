"""The keywords that all functions share, and the messages that name them."""

import numpy as np
import pairsum
import pytest
from numpy.testing import assert_equal
from pairsum._messages import with_keywords

LABELS = np.arange(40) % 3
CALLS = [
    pairsum.matvec,
    lambda X, **options: pairsum.Operator(X, **options) @ np.ones(40),
    lambda X, **options: pairsum.Operator(X, targets=X[:9], **options).rmatvec(np.ones(9)),
    lambda X, **options: pairsum.silhouette_score(X, LABELS, **options),
    lambda X, **options: pairsum.silhouette_samples(X, LABELS, **options),
    lambda X, **options: pairsum.energy_distance(X[:15], X[15:], **options),
    lambda X, **options: pairsum.energy_test(X[:15], X[15:], **options),
]


@pytest.mark.parametrize("call", CALLS)
def test_precision_overrides_the_type_of_the_points(rng, call):
    single = rng.random((40, 5), np.float32)
    double = single.astype(np.float64)
    assert_equal(call(single, precision="f64"), call(double))
    assert_equal(call(double, precision="f32"), call(single, precision="auto"))
    assert not np.array_equal(call(single), call(double))


@pytest.mark.parametrize("call", [pairsum.matvec, pairsum.Operator, pairsum.medoid])
def test_an_error_names_the_keyword(call):
    with pytest.raises(ValueError, match='use precision="f64"'):
        call([0, 1e300], precision="f32")


def test_a_warning_names_the_keyword(caplog):
    pairsum.energy_test(np.float32([0, 1]), np.float32([2, 3]))
    assert 'use precision="f64" to' in caplog.text and "--" not in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth": "scott"}, "bandwidth is 'scott'; give one positive number, one for"),
        ({"bandwidth": [1, 2]}, "one positive number"),
        ({"metric": "rbf"}, "matern52; the RBF kernel is gaussian"),
        ({"precision": "double"}, "'auto', 'f64', 'f32'"),
        ({"precision": np.float64}, "'auto', 'f64', 'f32'"),
    ],
)
def test_a_wrong_value_gets_the_choices(options, message):
    with pytest.raises(ValueError, match=message):
        pairsum.matvec([0, 1], **{"metric": "gaussian"} | options)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("tiny; use --precision f64 or rescale", 'tiny; use precision="f64" or rescale'),
        ("odd; try --unbiased or --seed 3.", "odd; try unbiased=True or seed=3."),
        ("few; raise --permutations a lot", "few; raise permutations= a lot"),
        (
            "full; raise --memory-limit if it is set, use --precision f32, or run on more ranks",
            'full; use precision="f32", or run on more ranks',
        ),
        ("full; raise --memory-limit, or free some", "full; free some"),
        ("no GPU. Run elsewhere, or pass --backend cpu", "no GPU. Run elsewhere"),
        ("silence; if some are only late, raise --timeout", "silence"),
        ("unknown metric '--seed'; row 1, column 2", "unknown metric '--seed'; row 1, column 2"),
    ],
)
def test_options_become_keywords_or_are_left_out(message, expected):
    assert with_keywords(message) == expected
