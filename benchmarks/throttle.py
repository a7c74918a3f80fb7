"""A slow network: an HTTPS proxy on loopback, whose connections share one limit."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

_BLOCK = 1 << 16
_CATCH_UP = 0.05
"""Seconds. A thread that wakes this late loses no bandwidth, and a longer pause is not made up."""


class Throttle(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, mbits: float, allowed: Collection[str]) -> None:
        """`allowed` holds each host:port that it may forward to."""
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.allowed, self.refused = allowed, set[str]()
        self.passed, self.last_byte = 0, 0.0
        self._rate, self._free_at, self._turn = mbits * 1e6 / 8, 0.0, threading.Lock()

    @property
    def variables(self) -> dict[str, str]:
        url = f"http://127.0.0.1:{self.server_port}"
        lower = {"https_proxy": url, "http_proxy": url, "all_proxy": url, "no_proxy": ""}
        return lower | {name.upper(): value for name, value in lower.items()}

    def wait_to_pass(self, size: int) -> None:
        with self._turn:
            now = time.perf_counter()
            self._free_at = due = max(self._free_at, now - _CATCH_UP) + size / self._rate
            self.passed += size
            if size > 1000:  # Less may be only the goodbye of an idle connection.
                self.last_byte = max(due, now)
        time.sleep(max(0, due - now))


class _Tunnel(BaseHTTPRequestHandler):
    server: Throttle

    def do_CONNECT(self) -> None:
        if self.path not in self.server.allowed:
            self.server.refused.add(self.path)
            self.send_error(403)
            return
        host, _, port = self.path.rpartition(":")
        with contextlib.suppress(OSError), socket.create_connection((host, int(port))) as far:
            for end in (far, self.connection):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.send_response(200)
            self.end_headers()
            threading.Thread(target=self._upload, args=[far], daemon=True).start()
            while block := far.recv(_BLOCK):
                self.server.wait_to_pass(len(block))
                self.connection.sendall(block)

    def _upload(self, far: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while block := self.connection.recv(_BLOCK):
                far.sendall(block)
        with contextlib.suppress(OSError):
            far.shutdown(socket.SHUT_RDWR)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextlib.contextmanager
def throttled(mbits: float, urls: Iterable[str]) -> Iterator[Throttle]:
    """It forwards to the hosts of these URLs, and to no others."""
    allowed = {f"{url.hostname}:{url.port or 443}" for url in map(urlsplit, urls)}
    with Throttle(mbits, allowed) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
