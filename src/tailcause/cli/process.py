"""The command as a process: Ctrl-C ends it at any moment, and a closed standard error does not."""

import io
import os
import signal
import socket
import sys
import threading
from typing import Any

INTERRUPTED = 130
_SHOW_CURSOR = b"\x1b[?25h\n"


def end_on_ctrl_c() -> None:
    """A thread waits for the signal. A KeyboardInterrupt would wait for compiled code, and be lost in a callback."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        return  # as for a job in the background
    ends = socket.socketpair()
    ends[1].setblocking(False)
    signal.set_wakeup_fd(ends[1].detach())
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_wait, args=ends[:1], daemon=True).start()


def _wait(signals: socket.socket) -> None:
    while signal.SIGINT not in signals.recv(64):
        pass
    try:
        # Importing it here could wait for the main thread; and if it is not loaded, nothing is being written.
        getattr(sys.modules.get("tailcause.results.writing"), "abandon", lambda: None)()
        os.write(2, _SHOW_CURSOR * os.isatty(2) + b"Interrupted.\n")
    finally:
        os._exit(INTERRUPTED)  # a normal exit would wait for, or crash under, threads still in compiled code


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def outlive_standard_error() -> None:
    """Progress and remarks that nobody reads any more, as after `2>&1 | head`, must not cost the result."""
    if sys.stderr is None:
        sys.stderr = io.StringIO()
    elif not sys.stderr.isatty():
        stream = _Forgiving(sys.stderr.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(stream, sys.stderr.encoding, "backslashreplace", write_through=True)
