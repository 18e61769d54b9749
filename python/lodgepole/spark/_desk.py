"""Where running tasks tell the driver their workers' addresses. Spark itself returns nothing until a task has ended."""

import hmac
import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any

from lodgepole.cluster import new_token

_LONGEST_LINE = 1 << 16
_SECONDS_TO_SPEAK = 30


@dataclass(frozen=True)
class Ticket:
    """What a task needs to find a desk and be believed there."""

    host: str
    port: int
    key: str = field(repr=False)

    def signature(self, message: bytes) -> bytes:
        return hmac.digest(self.key.encode(), message, "sha256").hex().encode()

    def report_and_wait(self, task: int, report: dict[str, str]) -> None:
        """Returns when the desk closes, or the driver dies."""
        message = json.dumps([task, report]).encode() + b"\n"
        with socket.create_connection((self.host, self.port), _SECONDS_TO_SPEAK) as connection:
            connection.sendall(self.signature(message) + b" " + message)
            connection.settimeout(None)
            connection.recv(1)


class Desk(ThreadingTCPServer):
    """Takes one signed line from each task of a stage, and keeps the tasks waiting until it is closed."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, host: str, bind_address: str) -> None:
        self.address_family = socket.AF_INET6 if ":" in bind_address else socket.AF_INET
        super().__init__((bind_address.strip("[]"), 0), _Visit)
        self.ticket = Ticket(host.strip("[]"), self.server_address[1], new_token())
        self.reports: dict[int, Any] = {}
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Visit(StreamRequestHandler):
    server: Desk
    timeout = _SECONDS_TO_SPEAK

    def handle(self) -> None:
        with suppress(OSError):
            signature, _, message = self.rfile.readline(_LONGEST_LINE).partition(b" ")
            if hmac.compare_digest(signature, self.server.ticket.signature(message)):
                task, report = json.loads(message)
                self.server.reports[task] = report
                self.server.closed.wait()
