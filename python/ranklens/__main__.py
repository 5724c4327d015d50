"""The `ranklens` program."""

import signal
import sys

from ranklens import _dask, _native


def main() -> None:
    # Python's own handling would hide Ctrl-C, and would be inherited by a recorded program.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    sys.exit(_native.run_command_line(sys.argv, _dask.connect))


if __name__ == "__main__":
    main()
