import math

import numpy as np
import pytest

from gpuransac import formula
from gpuransac.formula import FormulaError, repeat, where
from gpuransac.formula.program import trace

TABLE = np.zeros((1, 3, 4))


def operations(function):
    program = trace(lambda lane, table: function(*table[lane]), [TABLE], summed=False)
    return [node.op for node in program.nodes if node.op not in ("lane", "load", "constant")]


def test_repeated_subexpressions_are_shared():
    assert operations(lambda x, y, z: x * y + y * x) == ["multiply", "add"]


def test_dead_subexpressions_are_dropped():
    assert operations(lambda x, y, z: [np.exp(z), x - y][1]) == ["subtract"]


def test_zeros_and_ones_cost_nothing():
    assert operations(lambda x, y, z: np.array([x, y, z]) @ [1, 0, 1] / 1 - 0) == ["add"]


def test_a_loop_is_not_unrolled():
    assert operations(lambda *row: repeat(1000, np.sqrt, row)) == ["loop", *["result"] * 3]


@pytest.mark.parametrize(
    "branching",
    [
        lambda x, y, z: x if x > 0 else y,
        lambda x, y, z: max(x, y),
        lambda x, y, z: x > 0 and y > 0,
        lambda x, y, z: np.where(x > 0, x, y),
    ],
)
def test_branching_on_a_value_says_to_use_where(branching):
    with pytest.raises(FormulaError, match=r"formula\.where"):
        operations(branching)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda x, y, z: math.exp(x), "np.exp"),
        (lambda x, y, z: where(x, y, z), "comparison"),
        (lambda x, y, z: np.logaddexp(x, y), "np.logaddexp is not available"),
        (lambda x, y, z: repeat(2, lambda v: v[:1], [x, y]), "2 numbers into 1"),
    ],
)
def test_other_mistakes_are_explained(mistake, advice):
    with pytest.raises(FormulaError, match=advice):
        operations(mistake)


@pytest.mark.parametrize("direction", [(1, 0), (0, -1), (0, 0, 1), (0, 0, -1), (3, -4, 0, 12)])
def test_tangents_complete_an_orthonormal_basis(direction):
    direction = formula.unit(np.array(direction, float))
    basis = np.vstack([formula.tangents(direction), direction])
    np.testing.assert_allclose(basis @ basis.T, np.eye(len(direction)), atol=1e-15)


@pytest.mark.parametrize("size", [0.0, 1e200])
def test_a_vector_without_a_usable_length_has_no_direction(size):
    with np.errstate(all="ignore"):
        assert np.isnan(formula.unit(np.array([size, size]))).all()


def test_solve_symmetric_reads_only_the_upper_triangle():
    root = np.random.default_rng(0).normal(size=(6, 5))
    matrix, target = root.T @ root, root[0]
    solution = formula.solve_symmetric(np.triu(matrix), target)
    np.testing.assert_allclose(solution, np.linalg.solve(matrix, target))


def test_solve_symmetric_leaves_open_unknowns_at_zero():
    with np.errstate(all="ignore"):
        assert formula.solve_symmetric(np.diag([2.0, 0.0]), [4.0, 0.0]).tolist() == [2, 0]
