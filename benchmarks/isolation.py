"""Keeps a benchmark off the network, since other libraries listen on every interface with no authentication."""

import os
import socket
import subprocess
import sys


def isolate() -> None:
    """Starts this script again in a new network namespace, unless it is in one."""
    if [name for _, name in socket.if_nameindex()] != ["lo"] or "LODGEPOLE_ISOLATED" not in os.environ:
        as_root = ["--map-root-user"] * (os.geteuid() != 0)
        command = ["unshare", "--net", *as_root, sys.executable, *sys.argv]
        os.execvpe("unshare", command, os.environ | {"LODGEPOLE_ISOLATED": "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
