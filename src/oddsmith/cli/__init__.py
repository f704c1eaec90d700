"""The `oddsmith` command. This module imports little, so that it can handle Ctrl-C at once."""

import atexit
import gc
import signal
import sys
import threading

EXIT_INTERRUPTED = 130
_GC_THRESHOLD = 200_000  # net allocations between collections


def main() -> None:
    interrupted = False

    def handle_signal(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def handle_unraisable(event: sys.UnraisableHookArgs) -> None:
        # Finalizers and ctypes callbacks discard exceptions, so interrupt again once outside.
        if event.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
        else:
            sys.__unraisablehook__(event)

    signal.signal(signal.SIGINT, handle_signal)
    signal.signal(signal.SIGTERM, handle_signal)
    sys.unraisablehook = handle_unraisable
    # Imports allocate most of the objects, and none is garbage: collect seldom, and not at exit.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    try:
        from oddsmith.cli.app import run_app

        run_app()
    except BaseException as error:
        # An interrupt may arrive as any exception: extension modules turn it into ImportError.
        if not interrupted or (isinstance(error, SystemExit) and not error.code):
            raise
        print("Interrupted.", file=sys.stderr)
        sys.exit(EXIT_INTERRUPTED)
