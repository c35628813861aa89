"""`multiprocessing` with forked workers."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "program",
    [
        pytest.param("after_a_call", marks=pytest.mark.spawns),
        pytest.param("during_a_call", marks=pytest.mark.spawns),
        pytest.param("after_pretended_cuda", marks=pytest.mark.spawns),
        pytest.param("after_cuda", marks=pytest.mark.gpu),
    ],
)
def test_a_forked_worker_computes_or_names_spawn(python, program):
    assert python(Path(__file__).with_name("forked.py"), program) == "passed\n"
