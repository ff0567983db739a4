"""The shortcut must give what msgpack gives, and take nothing that msgpack would read otherwise."""

from hypothesis import given
from hypothesis import strategies as st

from adaptnet.protocols.frames import Frame, encode
from adaptnet.protocols.stencil import Stencil, stamp

NUMBERS = st.integers(0, 2**40)
NAMES = st.sampled_from(["psi", "round", "messages", "z"])
SHAPES = st.lists(st.dictionaries(NAMES, st.sampled_from([0, 8, 248, 256, 2**16])), max_size=3)


def filled(shape, rng=None):
    return [
        {
            name: memoryview(bytearray(rng.randbytes(size) if rng else size))
            for name, size in m.items()
        }
        for m in shape
    ]


@given(NUMBERS, NUMBERS, NUMBERS, SHAPES, st.randoms(use_true_random=True))
def test_a_stencil_reads_and_writes_what_encode_gives(epoch, now, sender, shape, rng):
    stencil = Stencil(Frame(epoch, now, sender, 3, filled(shape)))
    frame = Frame(epoch, now ^ 1, sender, 3, filled(shape, rng))
    assert not stencil.read(encode(frame), stamp(now))
    for other in ({"epoch": epoch ^ 1}, {"sender": sender ^ 1}, {"receiver": 4}):
        assert not stencil.read(encode(frame._replace(**other)), stamp(frame.round))
    assert stencil.read(encode(frame), stamp(frame.round))
    assert stencil.messages == frame.messages
    assert stencil.write(stamp(frame.round)) == encode(frame)
