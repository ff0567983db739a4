"""BLAS on one thread, for small products and for factorizations.

These gain little from more, and on a busy machine their threads spin for ten times as long.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy  # noqa: F401  # only a library that is loaded can be found
from threadpoolctl import ThreadpoolController


@contextmanager
def one_thread() -> Iterator[None]:
    with _libraries("scipy.linalg" in sys.modules).limit(limits=1):
        yield


@cache
def _libraries(has_scipy: bool) -> ThreadpoolController:
    """SciPy brings a BLAS of its own, so they are sought again once it has loaded."""
    return ThreadpoolController().select(user_api="blas")
