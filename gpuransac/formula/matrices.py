"""Small linear algebra without branches, for traced values and plain numbers alike."""

from collections.abc import Iterable

import numpy as np

from gpuransac.formula.values import Number, Vector, apply, where
from gpuransac.formula.vectors import cross, dot, largest, least_gap, least_height, norm, smallest


def longest(vectors: Iterable[Vector]) -> Vector:
    """The one of greatest length."""
    best, *others = vectors
    size = dot(best, best)
    for other in others:
        best, size = where(dot(other, other) > size, other, best), np.fmax(dot(other, other), size)
    return best


def skew(vector: Vector) -> Vector:
    """The matrix that takes the cross product with a 3D vector."""
    x, y, z = vector
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def cofactors(matrix: Vector) -> Vector:
    """Of a 2 x 2 or 3 x 3 matrix. If its rank is one short, each row is a null vector of it."""
    if len(matrix) == 2:
        (a, b), (c, d) = matrix
        return np.array([[d, -c], [-b, a]])
    return np.array([cross(matrix[i], matrix[j]) for i, j in ((1, 2), (2, 0), (0, 1))])


def determinant(matrix: Vector) -> Number:
    """Of a 2 x 2 or 3 x 3 matrix."""
    return dot(matrix[0], cofactors(matrix)[0])


def inverse(matrix: Vector) -> Vector:
    """Of a 2 x 2 or 3 x 3 matrix. For larger ones, see `eliminate` and `solve_symmetric`."""
    return cofactors(matrix).T * (1 / determinant(matrix))


def thickness(points: Vector) -> Number:
    """How far two points are from coinciding, three from a line, or four from a plane."""
    if len(points) < 4:
        return least_gap(points) if len(points) == 2 else least_height(points)
    edges = points[1:] - points[0]
    height = abs(determinant(edges)) / largest(map(norm, cofactors(edges)))
    return np.fmin(height, least_height(points[:3]))


def circumcenter(points: Vector) -> Vector:
    """The nearest point that is equally far from three points, or from four in 3D."""
    edges = [point - points[0] for point in points[1:]]
    halves = [dot(edge, edge) / 2 for edge in edges]
    if len(edges) < len(points[0]):  # it stays in their plane
        edges, halves = [*edges, cross(*edges)], [*halves, 0.0]
    return points[0] + inverse(np.array(edges)) @ halves


def circle_center(points: Vector) -> Vector:
    """Of the circle that fits three or more 2D points best, by Kasa's algebraic distance."""
    spokes = points - points.mean(axis=0)
    squares = np.array([dot(spoke, spoke) for spoke in spokes])
    return points.mean(axis=0) + inverse(spokes.T @ spokes) @ (squares @ spokes) / 2


def patternless(count: int) -> Vector:
    """Fixed numbers between -1 and 1, which have no simple relation to each other."""
    return np.sin(np.arange(1.0, count + 1) ** 2)


def askew(size: int) -> Vector:
    """Fixed orthonormal axes without any structure, which cannot line up with that of the data."""
    return np.linalg.qr(patternless(size * size).reshape(size, size))[0]


def null_space(rows: Vector) -> tuple[Vector, Number]:
    """Orthonormal rows that are orthogonal to the given ones, by Householder reflections.

    Also gives the least distance of a row from the span of those before it, 0 if any depend.

    >>> [normal], _ = null_space(np.array([[1.0, 0, 0], [0, 2, 0]]))
    >>> abs(normal).round(9)
    array([0., 0., 1.])
    """
    count, size = np.shape(rows)
    remaining, mirrors, pivots = list(rows), [], []
    while remaining:
        row, *others = remaining
        pivots.append(length := norm(row))
        normal = np.array([row[0] + np.copysign(length, row[0]), *row[1:]])
        mirrors.append((normal, 1 / (length * abs(normal[0]))))
        remaining = [_reflected(other, *mirrors[-1])[1:] for other in others]
    basis = list(askew(size - count))
    for mirror in reversed(mirrors):
        basis = [_reflected(np.array([0, *vector]), *mirror) for vector in basis]
    return np.array(basis), smallest(pivots)


def _reflected(vector: Vector, normal: Vector, weight: Number) -> Vector:
    return vector - normal * (dot(normal, vector) * weight)


def eliminate(rows: Vector) -> Vector:
    """``inv(A) @ B`` from the rows of ``[A, B]``, with A square. It does not pivot."""
    reduced: list[Vector] = []
    for row in rows:  # one at a time, so that few numbers are needed at once
        done = len(reduced)
        rest = row[done:] - sum(x * other for x, other in zip(row, reduced, strict=False))
        pivot = rest[1:] * (1 / rest[0])
        reduced = [*[other[1:] - other[0] * pivot for other in reduced], pivot]
    return np.array(reduced)


def solve_symmetric(matrix: Vector, target: Vector) -> Vector:
    """Solve a positive semi-definite system, given its upper triangle, by LDL' elimination.

    An unknown that the system leaves open comes out as zero.
    """
    factored, solution = ldl(np.column_stack([matrix, target])), list[Number]()
    for at in reversed(range(len(target))):
        solution.insert(0, factored[at, -1] - dot(factored[at, at + 1 : -1], solution))
    return np.array(solution)


def upper_triangle(size: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(size) for j in range(i, size)]


def symmetric(entries: Vector, size: int) -> Vector:
    """The (..., size, size) matrices with these entries of their `upper_triangle`."""
    places = np.zeros((size, size), int)
    places[np.triu_indices(size)] = range(entries.shape[-1])
    return entries[..., np.maximum(places, places.T)]


def ldl(rows: Vector) -> Vector:
    """Of a symmetric matrix's upper triangle: D on the diagonal and L' above, without pivoting.

    Any further columns are right-hand sides, which come out as ``inv(D) @ inv(L) @ b``. A pivot
    that is not positive eliminates nothing.
    """
    rows = np.array(rows, object)
    for i, row in enumerate(rows):
        factors = row[i + 1 :] * where(row[i] > 0, apply("divide", 1, row[i]), 0.0)
        for j in range(i + 1, len(rows)):
            rows[j, j:] -= row[j:] * factors[j - i - 1]
        row[i + 1 :] = factors
    return rows
