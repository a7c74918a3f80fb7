"""TLS that reads the network in large blocks.

Python's own TLS socket makes two system calls for every 16 kB record, and hands each record up
through the whole HTTP stack. For gigabytes, that takes twice the processor time of this one.
"""

from __future__ import annotations

import socket
import ssl
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_RECORD = 1 << 14


class BlockContext(ssl.SSLContext):
    def wrap_socket(self, sock: socket.socket, *_: Any, **options: Any) -> Any:
        return _BlockSocket(self, sock, options["server_hostname"])


class _BlockSocket:
    def __init__(self, context: ssl.SSLContext, sock: socket.socket, host: str) -> None:
        self._socket = sock
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self._drive(self._tls.do_handshake)

    def __getattr__(self, name: str) -> Any:
        if name not in ("close", "fileno", "getpeername", "getsockname", "settimeout"):
            raise AttributeError(name)  # Anything else could go round the encryption.
        return getattr(self._socket, name)

    def send(self, data: bytes) -> int:
        return self._drive(lambda: self._tls.write(data))

    def sendall(self, data: bytes) -> None:
        while data:
            data = data[self.send(data) :]

    def recv(self, most: int) -> bytes:
        blocks = []
        try:
            blocks.append(self._drive(lambda: self._tls.read(min(most, _RECORD))))
            while blocks[-1] and (most := most - len(blocks[-1])) and self._incoming.pending:
                blocks.append(self._tls.read(min(most, _RECORD)))
        except (ssl.SSLWantReadError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
            pass  # The HTTP layer tells a body that was cut short by its length.
        return b"".join(blocks)

    def _drive(self, operation: Callable[[], T]) -> T:
        while True:
            try:
                result = operation()
            except ssl.SSLWantReadError:
                self._flush()
                if data := self._socket.recv(1 << 20):
                    self._incoming.write(data)
                else:
                    self._incoming.write_eof()
            else:
                self._flush()
                return result

    def _flush(self) -> None:
        if self._outgoing.pending:
            self._socket.sendall(self._outgoing.read())
