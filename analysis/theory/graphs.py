"""Perron vectors and algebraic connectivity, from sparse matrices. SciPy loads only when needed."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from adaptnet.analysis.theory.budget import ENTRY_S, Budget, NoPredictionError, eigenvalues_s
from adaptnet.analysis.theory.derivation.system import Sparse
from adaptnet.base.blas import one_thread
from adaptnet.base.values import Floats, Integers, generator
from adaptnet.environment.network.links import Links

_DENSE_AGENTS = 1000
_MAX_BANDWIDTH = (
    2000  # past it a factorization fills in, but such graphs mix fast enough to iterate
)
_ITERATIONS = 500
_PERRON, _CONNECTIVITY = "The Perron vector", "The algebraic connectivity"


@dataclass(frozen=True)
class Influence:
    """A circle is a strongly connected set of agents that gives no weight to anyone outside it.

    Everyone else follows circles, and has no say in the long run (Ying and Sayed 2016).
    """

    circle: Integers  # per agent; -1 for a follower
    perron: Floats  # sums to 1 in each circle
    combine: Sparse = None  # [receiver, sender]; there may be none where nobody follows

    def summing(self, scale: Floats) -> Sparse:
        """[circle, agent]: sums over each circle, with a factor per agent."""
        from scipy.sparse import csr_array

        members = np.flatnonzero(self.circle >= 0)
        shape = self.circle.max() + 1, len(self.circle)
        return csr_array((scale[members], (self.circle[members], members)), shape)

    def shares(self, budget: Budget) -> Floats:
        """Per circle, the mean over agents of the square of its share in their estimates."""
        if self.circle.max() == 0:
            return np.ones(1)
        follows, members = self.circle < 0, self.summing(np.ones(len(self.circle)))
        shares: Floats = members.sum(1)
        if follows.any():
            budget.spend(100 * ENTRY_S * follows.sum() * len(shares), "First-order theory")
            system = _laplacian(self.combine)[follows][:, follows]
            heard = (self.combine[follows] @ members.T).toarray()
            shares += (_solve(system, heard, budget) ** 2).sum(0)
        return shares / len(follows)


def influence_of(combine: Sparse, budget: Budget) -> Influence:
    """Of weights [receiver, sender], among which no zero is stored."""
    from scipy.sparse.csgraph import connected_components

    agents, (receiver, sender) = combine.shape[0], combine.tocoo().coords
    if np.array_equal(receiver, sender):
        return Influence(np.arange(agents), np.ones(agents))
    budget.spend(1e-3 + 30 * ENTRY_S * combine.nnz, _PERRON)
    part = connected_components(combine, connection="strong")[1]
    leads = ~np.isin(part, part[receiver][part[receiver] != part[sender]])
    circle, perron = np.full(agents, -1), np.zeros(agents)
    _, roots, circle[leads] = np.unique(part[leads], return_index=True, return_inverse=True)
    inner = combine if leads.all() else combine[leads][:, leads]
    scores = _balanced(inner, roots)
    if scores is None:
        scores = _stationary(inner, roots, budget)
    perron[leads] = scores / np.bincount(circle[leads], scores)[circle[leads]]
    return Influence(circle, perron, combine)


def _balanced(combine: Sparse, roots: Integers) -> Floats | None:
    """If p_k a[l,k] = p_l a[k,l], as under all built-in rules on two-way links, any tree gives p.

    That is exact however slowly the weights mix, where solvers are slow or lose every digit.
    """
    from scipy.sparse.csgraph import dijkstra

    there, back = combine.sorted_indices().tocoo(), combine.T.tocsr().sorted_indices().tocoo()
    if not np.array_equal(there.coords, back.coords):
        return None
    log_ratio = np.log(back.data) - np.log(there.data)  # of the row's p to the column's
    parent = dijkstra(
        combine, indices=roots, unweighted=True, min_only=True, return_predecessors=True
    )[1]
    parent[roots] = roots
    log_p, in_tree = np.zeros(len(parent)), there.col == parent[there.row]
    log_p[there.row[in_tree]] = log_ratio[in_tree]
    for _ in range(len(parent).bit_length()):
        log_p, parent = log_p + log_p[parent], parent[parent]
    if abs(log_p[there.row] - log_p[there.col] - log_ratio).max() > 1e-9:
        return None
    return np.exp(log_p)


def _stationary(combine: Sparse, roots: Integers, budget: Budget) -> Floats:
    """The solution of A p = p that is 1 at the roots."""
    rest, scores = np.ones(combine.shape[0], bool), np.ones(combine.shape[0])
    rest[roots] = False
    given = combine[roots].sum(0)[rest, None]
    scores[rest] = _solve(_laplacian(combine).T[rest][:, rest], given, budget)[:, 0]
    return scores.clip(0)


def _laplacian(weights: Sparse) -> Sparse:
    from scipy.sparse.csgraph import laplacian

    return laplacian(weights, use_out_degree=True).tocsr()


def _factorized(system: Sparse, budget: Budget, on: str) -> Callable[[Floats], Floats] | None:
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

    budget.spend(100 * ENTRY_S * system.nnz, on)
    place, entries = np.argsort(reverse_cuthill_mckee(system.tocsr())), system.tocoo()
    bandwidth = int(abs(place[entries.row] - place[entries.col]).max())
    if bandwidth > _MAX_BANDWIDTH:
        return None
    budget.spend(2e-6 * system.nnz + 1e-9 * bandwidth**3, on)
    try:
        solve: Callable[[Floats], Floats] = splu(system.tocsc()).solve
    except RuntimeError:
        raise NoPredictionError(f"{on} is lost in rounding: the weights barely mix.") from None
    return solve


def _solve(system: Sparse, columns: Floats, budget: Budget) -> Floats:
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import bicgstab

    if solve := _factorized(system, budget, _PERRON):
        return solve(columns)
    budget.spend(2 * ENTRY_S * _ITERATIONS * system.nnz * columns.shape[1], _PERRON)
    start, scaling = np.ones(len(columns)), diags_array(1 / system.diagonal())
    solved = [
        bicgstab(system, b, start, rtol=1e-9, maxiter=_ITERATIONS, M=scaling) for b in columns.T
    ]
    if any(failed for _, failed in solved):
        raise NoPredictionError(f"{_PERRON} was not found: the weights mix too slowly.")
    return np.column_stack([x for x, _ in solved])


@one_thread()
def algebraic_connectivity(links: Links, budget: Budget) -> float:
    """The second smallest eigenvalue of the Laplacian (Sayed 2014, eq. 14.3)."""
    agents = links.agents
    dense = agents <= _DENSE_AGENTS
    budget.spend(eigenvalues_s(1, agents, True) if dense else 1 + 1e-6 * len(links), _CONNECTIVITY)
    if agents == 1 or not np.array_equal(
        np.sort(links.sender * agents + links.receiver), links.numbers
    ):
        raise NoPredictionError("It needs two or more agents, and links in both directions.")
    entries = np.where(links.is_self, links.degree[links.receiver] - 1.0, -1.0)
    if not dense:
        return _sparse_connectivity(links, entries, budget)
    laplacian = np.zeros((agents, agents))
    laplacian[links.receiver, links.sender] = entries
    second = float(np.linalg.eigvalsh(laplacian)[1])
    return second if second > 1 / agents**2 else 0.0  # if connected, at least 4 / agents^2


def _sparse_connectivity(links: Links, entries: Floats, budget: Budget) -> float:
    from scipy.sparse import csr_array, diags_array, eye_array
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import lobpcg

    laplacian, agents = csr_array((entries, (links.receiver, links.sender))), links.agents
    if connected_components(laplacian)[0] > 1:
        return 0.0
    inverse = _factorized(laplacian + eye_array(agents) / agents**2, budget, _CONNECTIVITY)
    budget.spend(2 * ENTRY_S * _ITERATIONS * len(links), _CONNECTIVITY)
    start = generator(0, "fiedler").standard_normal((agents, 1))
    if inverse:
        start = inverse(start - start.mean())
    # The tolerance is absolute, and the eigenvalue may be as small as 4 / agents^2.
    scale = (start.T @ (laplacian @ start) / (start.T @ start)).item()
    with warnings.catch_warnings(action="ignore"):  # convergence is checked below
        (value,), vector = lobpcg(
            laplacian,
            start,
            M=inverse or diags_array(1 / laplacian.diagonal()),
            Y=np.ones((agents, 1)),
            tol=1e-5 * scale,
            maxiter=_ITERATIONS // 10 if inverse else _ITERATIONS,
            largest=False,
        )
    if not np.linalg.norm(laplacian @ vector - value * vector) < 1e-2 * value:
        raise NoPredictionError("The eigenvalue solver did not converge.")
    return float(value)
