"""The loops that kernels written from a trace call."""

from adaptnet.kernels.lanes import (
    Block,
    Indices,
    Places,
    Row,
    address_of,
    anywhere,
    few,
    inline,
    prefetch,
    where,
)

_CACHED_ROWS, _LINKS_AHEAD = 20_000, 48


@inline
def find_messages(
    mail: Block,
    source: Indices,
    valid: Row,
    own: int,
    first: int,
    count: int,
    found: Places,
    blends: Row,
) -> None:
    """Find the address of each link's message. Where none came, the agent's own stands in.

    If lanes differ, the two are blended. So whatever reads the messages needs no masks.
    """
    # In a large network, a far neighbor's message takes longer to fetch than to use.
    looks_ahead = (len(mail) > _CACHED_ROWS) & (first + count + _LINKS_AHEAD <= len(source))
    for j in few(count):
        if looks_ahead:
            prefetch(mail[source[first + j + _LINKS_AHEAD]])
        message, came = mail[source[first + j]], valid[first + j] > 0
        found[j] = address_of(message)
        if anywhere(~came):
            found[j] = address_of(mail[own])
            if anywhere(came):
                for m in range(len(message)):
                    blends[j * len(message) + m] = where(came, message[m], mail[own, m])
                found[j] = address_of(blends, j * len(message))


@inline
def list_links(exists: Row, first: int, count: int, own: int, listed: Places) -> tuple[int, int]:
    """Those of an agent's links that exist: how many, and where its own is among them."""
    found = own_place = 0
    for j in range(count):
        if anywhere(exists[first + j] > 0):
            own_place = found if first + j == own else own_place
            listed[found] = j
            found += 1
    return found, own_place


@inline
def cumsum_rows(values: Row, first: int, count: int, columns: int) -> None:
    for entry in range(first + columns, first + count * columns):
        values[entry] += values[entry - columns]


@inline
def sort_rows(values: Row, first: int, count: int, columns: int) -> None:
    """Sort each column of a matrix that begins at `first`, with NaN last.

    This is Batcher's merge exchange (Knuth, TAOCP 5.2.2 M), whose comparisons are fixed in advance.
    """
    top = 1
    while 2 * top < count:
        top *= 2
    p = top
    while p > 0:
        q, r, gap = top, 0, p
        while gap > 0:
            for i in range(count - gap):
                if i & p == r:
                    low, high = first + i * columns, first + (i + gap) * columns
                    for m in range(columns):
                        a, b = values[low + m], values[high + m]
                        swap = (a > b) | (a != a)
                        values[low + m], values[high + m] = where(swap, b, a), where(swap, a, b)
            q, r, gap = q >> 1, p, q - p
        p >>= 1
