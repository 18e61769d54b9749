"""The `lodgepole` command, which is the same program as the Rust binary."""

import signal
import sys

from lodgepole import _native


def main() -> int:
    """Runs the command line, and returns its exit status."""
    # Python's handler only sets a flag, which nothing would look at until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(["lodgepole", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
