"""The signals and the standard output of the command-line process."""

import io
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

import click

from hmmie.core.credentials import redact_passwords

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
#: Shells report a process that a signal ended with this status plus the signal's number.
_SIGNAL_STATUS_BASE = 128
_REDELIVERY_DELAY_SECONDS = 0.05


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Raise `KeyboardInterrupt` in the block on Ctrl-C or SIGTERM, and exit with one line once it has unwound.

    The interrupt may surface as another exception: compiled code turns it into a `SystemError`.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received_signals: list[int] = []
    previous_hook = sys.unraisablehook

    def raise_interrupt(signal_number: int, frame: FrameType | None) -> None:
        """Record the signal and interrupt the main thread."""
        received_signals.append(signal_number)
        raise KeyboardInterrupt

    def redeliver_interrupt(unraisable: sys.UnraisableHookArgs) -> None:
        """Repeat an interrupt that was lost in a destructor or in a callback of the compiler."""
        if received_signals and unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(_REDELIVERY_DELAY_SECONDS, signal.raise_signal, received_signals[-1:]).start()
        elif not received_signals:
            previous_hook(unraisable)

    # A shell starts a background job with SIGINT ignored.
    handled_signals = [number for number in _STOP_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    previous_handlers = {number: signal.signal(number, raise_interrupt) for number in handled_signals}
    sys.unraisablehook = redeliver_interrupt
    try:
        yield
    except BaseException:
        if not received_signals:
            raise
        click.echo(f"Stopped by {signal.Signals(received_signals[0]).name}.", err=True)
        sys.exit(_SIGNAL_STATUS_BASE + received_signals[0])
    finally:
        sys.unraisablehook = previous_hook
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


@contextmanager
def call_on_first_signal(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` on the first Ctrl-C or SIGTERM in the block. A second signal goes to the earlier handler."""
    previous_handlers = {number: signal.getsignal(number) for number in _STOP_SIGNALS}

    def restore_handlers() -> None:
        """Install `previous_handlers`."""
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        """Handle the first signal."""
        restore_handlers()
        callback()

    for number in _STOP_SIGNALS:
        signal.signal(number, handle_signal)
    try:
        yield
    finally:
        restore_handlers()


@contextmanager
def report_system_errors() -> Iterator[None]:
    """Flush standard output after the block, and exit with one line and status 1 if that or the block has an I/O error.

    Unbuffered standard output gets a buffer, since a raw write to a full disk can be partial without an error.
    """
    original_stream = sys.stdout
    if isinstance(getattr(original_stream, "buffer", None), io.FileIO):
        buffer = io.BufferedWriter(io.FileIO(original_stream.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffer, original_stream.encoding, original_stream.errors, line_buffering=True)
    try:
        try:
            yield
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except OSError as error:
        # Closing discards the buffer, which the interpreter would fail to flush again at exit.
        with suppress(OSError):
            sys.stdout.close()
        if not isinstance(error, BrokenPipeError):
            location = error.filename or "standard output or a temporary file"
            message = f"{location}: {error.strerror or error}; check the free disk space and the permissions"
            click.ClickException(redact_passwords(message)).show()
        sys.exit(1)
