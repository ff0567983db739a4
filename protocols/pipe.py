"""An outside program's standard input and output, as a stream of bodies. No wait is unbounded."""

import os
import selectors
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from adaptnet.protocols.frames import ProtocolError, Splitter, delimit

_READ_BYTES = 1 << 16
_KEPT_STDERR_BYTES = 2000
_GLANCE_S = 0.02  # between looks at whether the program has exited, which wakes no selector
_STDERR_HINT = "Standard output carries the protocol, so print to standard error"


class Pipe:
    """Starts the program. Whatever it then does wrong is a ProtocolError."""

    def __init__(self, command: Sequence[str], max_bytes: int, timeout_s: float) -> None:
        self._timeout_s, self._splitter = timeout_s, Splitter(max_bytes)
        self._unsent = bytearray()
        self._bodies: deque[bytes] = deque()
        self.stderr = b""  # the end of it
        # A process group of its own, so that `close` also ends whatever it starts.
        pipe = subprocess.PIPE
        self._process = process = subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        assert process.stdin and process.stdout and process.stderr
        self._input, self._outputs = process.stdin, (process.stdout, process.stderr)
        os.set_blocking(self._input.fileno(), False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(process.stdout, selectors.EVENT_READ, self._split)
        self._selector.register(process.stderr, selectors.EVENT_READ, self._keep)

    def send(self, body: bytes) -> None:
        """It goes out during the next `receive`."""
        if not self._unsent:
            self._selector.register(self._input, selectors.EVENT_WRITE)
        self._unsent += delimit(body)

    def receive(self) -> bytes:
        if self._wait_until(lambda: bool(self._bodies)):
            return self._bodies.popleft()
        if self._process.returncode is not None:
            raise ProtocolError(f"the program {self._fate} before it answered{self._fragment}")
        raise ProtocolError(
            f"the program gave no answer within {self._timeout_s:g} s"
            + (self._fragment or ". Does it flush its output?")
        )

    def finish(self) -> None:
        """End its input, on which it must exit with status 0 and say no more."""
        if self._unsent:
            raise ProtocolError("the program answered before it was asked")
        self._input.close()
        if self._wait_until(lambda: bool(self._bodies)) or self._splitter.pending:
            raise ProtocolError(f"the program wrote more than it was asked for. {_STDERR_HINT}")
        if self._process.returncode is None:
            raise ProtocolError(
                f"the program did not exit within {self._timeout_s:g} s of the end of its input"
            )
        if self._process.returncode:
            raise ProtocolError(f"the program {self._fate} at the end of its input")

    def close(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for zombies
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        for resource in (self._selector, self._input, *self._outputs):
            resource.close()

    def _wait_until(self, done: Callable[[], bool]) -> bool:
        """False at the deadline, or once the program has exited and its output is read."""
        deadline = time.monotonic() + self._timeout_s
        while not done():
            exited = self._process.poll() is not None
            ready = self._selector.select(0 if exited else _GLANCE_S)
            if (exited and not ready) or time.monotonic() > deadline:
                return False
            for key, _ in ready:
                self._read(key) if key.data else self._write()
        return True

    def _write(self) -> None:
        try:
            del self._unsent[: self._input.write(self._unsent) or 0]
        except BrokenPipeError:
            self._unsent.clear()  # its exit or its silence will give the verdict
        if not self._unsent:
            self._selector.unregister(self._input)

    def _read(self, key: selectors.SelectorKey) -> None:
        if data := os.read(key.fd, _READ_BYTES):
            key.data(data)
        else:
            self._selector.unregister(key.fd)

    def _split(self, data: bytes) -> None:
        try:
            self._bodies += self._splitter.feed(data)
        except ProtocolError:
            raise ProtocolError(
                f"the program wrote {self._splitter.pending[:40]!r}, which does not begin with "
                f"the big-endian length of an answer. {_STDERR_HINT}"
            ) from None

    def _keep(self, data: bytes) -> None:
        self.stderr = (self.stderr + data)[-_KEPT_STDERR_BYTES:]

    @property
    def _fate(self) -> str:
        status = self._process.returncode
        return f"exited with status {status}" if status >= 0 else f"died of signal {-status}"

    @property
    def _fragment(self) -> str:
        pending = self._splitter.pending
        return f". It wrote only {pending[:40]!r}" if pending else ""
