"""What a network is to learn from a data set, and how good an estimate is."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaptnet.base.blas import one_thread
from adaptnet.base.values import Floats

_MARGINS_AT_ONCE = 2**16
_ESTIMATES_AT_ONCE = 128
_LINEAR_MARGIN = 40.0  # beyond it, log(1 + exp(x)) is x
_MOST_NEWTON_STEPS = 200


class Part(NamedTuple):
    """The training or the test samples."""

    u: Floats  # [sample, dim]
    d: Floats  # [sample]: numbers, or labels of +1 and -1
    share: Floats  # [sample]: its weight in the mean, summing to 1

    def condensed(self) -> "Part":
        """At most dim + 1 samples that give every w the same mean squared error."""
        weighted = np.column_stack([self.u, self.d]) * np.sqrt(self.share)[:, None]
        rows = np.asarray(np.linalg.qr(weighted, "r"))
        return Part(rows[:, :-1], rows[:, -1], np.ones(len(rows)))

    def mean(self, score: Callable[[Floats, Floats], Floats], w: Floats) -> Floats:
        """Of score(u.w, d), for each of the estimates w, in blocks that fit the cache."""
        means, samples = np.zeros(len(w)), max(_MARGINS_AT_ONCE // len(w), 1)
        for first in range(0, len(self.d), samples):
            u, d, share = (array[first : first + samples] for array in self)
            means += score(w @ u.T, d) @ share
        return means


@dataclass(frozen=True)
class Task:
    """Minimize the mean over agents of each one's mean loss.

    The loss is log(1 + exp(-d u.w)) + rho |w|^2 / 2 for classes, and (d - u.w)^2 / 2 for numbers.
    """

    train: Part
    test: Part
    is_classification: bool
    rho: float

    @property
    def samples(self) -> int:
        return len(self.train.d) + len(self.test.d)

    @property
    def commonest_accuracy(self) -> float | None:
        """The test accuracy of always answering the class that is commonest in training."""
        if not self.is_classification or not len(self.test.d):
            return None
        return float(np.mean(self.test.d == (1 if self.train.d.sum() > 0 else -1)))

    @cached_property
    def minimizer(self) -> Floats:
        """Where there are many, the shortest, which is the one that gradients reach from 0."""
        if self.is_classification:
            return self._newton()
        u, d, share = self.train
        root = np.sqrt(share)
        return np.asarray(np.linalg.lstsq(u * root[:, None], d * root)[0], float)

    def evaluate(self, w: Floats, pool: Executor | None = None) -> dict[str, Floats]:
        """Scores [...] of estimates [..., dim]: `train_loss`, and `test_accuracy` or `test_rmse`.

        An estimate that is not finite has an infinite loss and RMSE, and an accuracy of NaN.
        """
        rows = w.reshape(-1, w.shape[-1])
        with one_thread():
            train, _ = self._scored
            size = max(_ESTIMATES_AT_ONCE, _MARGINS_AT_ONCE // len(train.d))
            blocks = np.array_split(rows, -(-len(rows) // size))
            found = list((pool.map if pool else map)(self._scores, blocks))
        scores = {name: np.concatenate([block[name] for block in found]) for name in found[0]}
        is_lost = ~np.isfinite(rows).all(1)
        for name, score in scores.items():
            score[is_lost | np.isnan(score)] = np.nan if name == "test_accuracy" else np.inf
        return {name: score.reshape(w.shape[:-1]) for name, score in scores.items()}

    @cached_property
    def _scored(self) -> tuple[Part, Part]:
        """The training and the test samples, in the form that is quickest to score."""
        if self.is_classification:
            return self.train, self.test
        return self.train.condensed(), self.test.condensed()

    @np.errstate(all="ignore")
    def _scores(self, w: Floats) -> dict[str, Floats]:
        scores, (_, test) = {"train_loss": self._loss(w)}, self._scored
        if len(test.d) and self.is_classification:
            scores["test_accuracy"] = test.mean(_is_right, w)
        elif len(test.d):
            scores["test_rmse"] = np.sqrt(test.mean(_squared_error, w))
        return scores

    def _loss(self, w: Floats) -> Floats:
        """Of estimates [estimate, dim]."""
        train, _ = self._scored
        if not self.is_classification:
            return train.mean(_squared_error, w) / 2
        return np.asarray(train.mean(_log_loss, w) + self.rho / 2 * (w**2).sum(1))

    def _newton(self) -> Floats:
        """To rounding, which exact methods reach and SciPy's tests on the loss do not."""
        from scipy.special import expit

        (u, d, share), w = self.train, np.zeros(self.train.u.shape[1])
        for _ in range(_MOST_NEWTON_STEPS):
            miss = expit(-d * (u @ w))
            gradient = self.rho * w - (share * d * miss) @ u
            rooted = u * np.sqrt(share * miss * (1 - miss))[:, None]
            step = np.linalg.solve(rooted.T @ rooted + self.rho * np.eye(len(w)), gradient)
            loss, gain = self._loss(w[None])[0], gradient @ step
            if gain < 1e-20 * loss:
                return np.asarray(w - step)
            while self._loss((w - step)[None])[0] > loss * (1 + 1e-12):
                step /= 2
            w = w - step
        return w


def _squared_error(margin: Floats, d: Floats) -> Floats:
    return (margin - d) ** 2


def _is_right(margin: Floats, d: Floats) -> Floats:
    """A margin of 0, as at w = 0, is a toss of a coin."""
    return np.asarray((np.sign(margin) * d + 1) / 2)


def _log_loss(margin: Floats, d: Floats) -> Floats:
    """logaddexp(0, -d margin), in the functions that NumPy vectorizes."""
    margin *= -d
    loss = np.exp(np.minimum(margin, _LINEAR_MARGIN))
    loss += 1
    return np.asarray(np.maximum(np.log(loss, out=loss), margin, out=loss))
