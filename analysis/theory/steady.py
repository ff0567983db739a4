"""The limit of the error's second moment, and whether it has one."""

import numpy as np

from adaptnet.analysis.theory.budget import ENTRY_S, Budget, eigenvalues_s
from adaptnet.analysis.theory.conserved import (
    MARGIN,
    Split,
    UndampedError,
    UnstableError,
    split_off,
)
from adaptnet.analysis.theory.derivation.system import Role, System
from adaptnet.analysis.theory.moments import Moments, trace
from adaptnet.analysis.theory.recursion import Recursion
from adaptnet.base.blas import one_thread
from adaptnet.base.values import Numbers
from adaptnet.orchestrator.planning.setup import DIVERGENCE_RATIO

_TOLERANCE = 1e-8
_NEAR_ONE = 1e-4  # rounding can move a repeated eigenvalue far


def surely_stable(system: System, moments: Moments, budget: Budget) -> bool:
    """A sufficient condition at any size: no round can enlarge the largest mean-square error.

    An LMS step of less than 2 / load shrinks an error. So it is enough that each new estimate is
    a weighted mean of old ones, and of such steps from weighted means.
    """
    if (mixing := system.mixing) is None:
        return False
    hessian, matrix, states = moments.hessian, system.matrix, system.states
    work_s = eigenvalues_s(len(hessian) * moments.modes, moments.size, True)
    budget.spend(work_s + 3 * ENTRY_S * matrix.nnz, "Stability")
    load = np.linalg.eigvalsh(hessian).max((1, 2))
    if moments.kappa is not None:
        load = (1 + moments.kappa) * load + moments.copies * trace(hessian).sum(1)
    ports = system.having(Role.REGRESSION)
    inputs, spread = matrix[ports], system.updates[:, ports]
    if (system.role[inputs.indices] > Role.MODEL).any():
        return False
    points = inputs[:, :states]
    points.data *= ((0.5 + 1e-9) * load[system.source[ports]]).repeat(np.diff(points.indptr))
    budget.spend(4 * ENTRY_S * np.diff(points.indptr)[spread.indices].sum(), "Stability")
    signs = np.sign(points @ np.ones(states))
    is_mean = (points.data * signs.repeat(np.diff(points.indptr)) >= 0).all()
    descends = (spread.data * signs[spread.indices] <= 0).all()
    return bool(is_mean and descends and ((mixing + spread @ points).data >= 0).all())


@one_thread()
def spectrum(recursion: Recursion, may_conserve: bool, budget: Budget) -> tuple[float, Split]:
    """B's spectral radius, without the eigenvalues of conserved quantities."""
    groups, modes, rows, _ = recursion.shape

    def eigenvalues(split: Split) -> Numbers:
        budget.spend(eigenvalues_s(groups * modes, rows, False), "The series")
        return np.linalg.eigvals(split.decaying)

    values = eigenvalues(split := Split(recursion.transition))
    if may_conserve and abs(values - 1).min() < _NEAR_ONE:
        values = eigenvalues(split := split_off(recursion, budget))
    return float(abs(values).max()), split


class Series:
    """Sums B^n Y B'^n over all n by doubling (Smith 1968), which suits any B, however defective."""

    def __init__(self, recursion: Recursion, b: Numbers, radius: float, budget: Budget) -> None:
        if radius > 1 + MARGIN:
            raise UnstableError(f"It is unstable in the mean: the spectral radius is {radius:.4g}.")
        if radius > 1 - MARGIN:
            raise UndampedError
        self._recursion, self._budget = recursion, budget
        self._powers, power = [], b
        while not (abs(power) ** 2).sum((-2, -1)).max() < _TOLERANCE**1.5:
            budget.spend(3 * recursion.product_s, "The series")
            self._powers.append(power)
            power = power @ power
            power[abs(power) < 1e-100] = 0  # subnormal numbers would slow the products down
            if not np.isfinite(power).all():
                raise UnstableError("Its error overflows before it decays.")

    def small_step(self) -> Numbers:
        """P without the fluctuations that the error causes. Its trace is eq. 14.14."""
        b = self._recursion.transition
        return self._sum(b @ self._recursion.walk @ b.conj().mT + self._recursion.noise)

    def exact(self, small_step: Numbers) -> Numbers:
        recursion = self._recursion
        return small_step + self._echoes(small_step + recursion.walk)

    def require_stable(self) -> None:
        """Where an agent has no noise, `exact` can miss an instability that the start excites."""
        shape = self._recursion.shape
        self._echoes(np.broadcast_to(np.eye(shape[-1]), shape))

    def _echoes(self, p: Numbers) -> Numbers:
        """The error that P causes through fluctuations, the error that this causes, and so on.

        The sum converges exactly when the algorithm is stable in the mean square.
        """
        recursion, total = self._recursion, np.zeros_like(p)
        first, term, scale = recursion.msd(p), p, 0.0
        cost = recursion.round_s + 2 * len(self._powers) * recursion.product_s
        while True:
            self._budget.spend(cost, "The exact steady state")
            term = self._sum(recursion.feedback(term))
            total, added = total + term, recursion.msd(term)
            scale = scale or max(first.max(), added.max())
            if not added.max() <= DIVERGENCE_RATIO * scale < np.inf:
                raise UnstableError("It is stable in the mean, but not in the mean square.")
            if (added <= _TOLERANCE * abs(first + recursion.msd(total))).all():
                return total

    def _sum(self, y: Numbers) -> Numbers:
        for power in self._powers:
            y = y + power @ y @ power.conj().mT
        return y
