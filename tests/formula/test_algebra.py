import numpy as np
import pytest

from gpuransac import backends
from gpuransac.formula import SturmChain, cubic_roots, eliminate, null_space


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def run(backend, formula, table):
    """The formula on each row of a table."""
    runner = backends.get(backend)
    arrays = runner.full_lanes(1, len(table)), runner.xp.asarray(table.T[None].copy())
    return runner.to_host(runner.map(lambda lane, rows: formula(rows[lane]), *arrays))[0].T


def real_roots(coefficients):
    roots = np.roots(coefficients)
    return np.sort(roots[roots.imag == 0].real)


def test_cubics_of_any_scale(backend, rng):
    table = rng.normal(size=(300, 4)) * 10.0 ** rng.uniform(-3, 3, (300, 4))
    for coefficients, found in zip(table, run(backend, cubic_roots, table), strict=True):
        np.testing.assert_allclose(np.sort(found[~np.isnan(found)]), real_roots(coefficients), 1e-6)


def test_each_real_root_of_a_high_degree(backend, rng):
    def roots(coefficients):
        chain = SturmChain.of(coefficients)
        return [chain.real_roots, *[chain.root(coefficients, index) for index in range(4)]]

    table = rng.normal(size=(200, 11))
    for coefficients, (count, *found) in zip(table, run(backend, roots, table), strict=True):
        expected = real_roots(coefficients)
        assert count == len(expected)
        np.testing.assert_allclose(found[: len(expected)], expected[:4], 1e-7)


def test_a_null_space_is_orthonormal_and_tells_dependent_rows(rng):
    rows = rng.normal(size=(5, 9))
    basis, independence = null_space(rows)
    np.testing.assert_allclose(np.r_[basis, rows] @ basis.T, np.eye(9, 4), atol=1e-14)
    assert independence > 0.1
    assert null_space([*rows, rows[0] - rows[1]])[1] == pytest.approx(0, abs=1e-14)


def test_elimination_solves_for_the_remaining_columns(rng):
    rows = rng.normal(size=(4, 7))
    np.testing.assert_allclose(eliminate(rows), np.linalg.solve(rows[:, :4], rows[:, 4:]))
