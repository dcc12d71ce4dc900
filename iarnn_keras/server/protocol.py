"""uvicorn's HTTP protocol, with read and write timeouts, and with upgrade requests declined."""

import asyncio
from typing import Any, ClassVar

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_CONNECTIONS = 4000
# In each such period, a connection must wait for a reply, get one, or transfer this many bytes.
TIMEOUT_SECONDS, _MIN_BYTES = 10.0, 50_000
# At shutdown, how long a request that is still in transit has to arrive.
_SHUTDOWN_GRACE_SECONDS = 1.0


class TimeoutProtocol(HttpToolsProtocol):
    """Closes stalled connections, and above `max_connections` the oldest that has no request."""

    max_connections: ClassVar[int] = MAX_CONNECTIONS
    _open: ClassVar[dict[TimeoutProtocol, None]] = {}  # in order of their last request

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.parser = _UpgradeDecliningParser(self)  # type: ignore[assignment]
        self._pending_count = self._progress = self._buffered_bytes = 0
        self._timer = self.loop.call_later(TIMEOUT_SECONDS, self._check_progress)
        self._open[self] = None
        if len(self._open) > self.max_connections:
            oldest = next(other for other in self._open if not other._pending_count)
            del self._open[oldest]
            oldest.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._open.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._progress += len(data)
        super().data_received(data)

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        if self.cycle and not self.cycle.response_complete:  # It may have been rejected early.
            self._pending_count += 1
            self._open[self] = self._open.pop(self, None)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._pending_count = max(self._pending_count - 1, 0)
        self._progress = _MIN_BYTES
        super().on_response_complete()

    def shutdown(self) -> None:
        def close_or_finish() -> None:
            if self._pending_count or self.transport.get_write_buffer_size():
                HttpToolsProtocol.shutdown(self)
            else:
                self.transport.close()

        self.loop.call_later(_SHUTDOWN_GRACE_SECONDS, close_or_finish)

    def _check_progress(self) -> None:
        transport: asyncio.Transport = self.transport
        buffered_bytes = transport.get_write_buffer_size()
        progress = self._progress + abs(buffered_bytes - self._buffered_bytes)
        if progress < _MIN_BYTES and (buffered_bytes or not self._pending_count):
            transport.abort()
            return
        self._progress, self._buffered_bytes = 0, buffered_bytes
        self._timer = self.loop.call_later(TIMEOUT_SECONDS, self._check_progress)


class _UpgradeDecliningParser:
    """Parses a request with an `Upgrade` header again without it, as httptools skips its body.

    Java's `HttpClient` and `curl --http2` send `Upgrade: h2c`, which a server may ignore.
    """

    def __init__(self, protocol: HttpToolsProtocol) -> None:
        self._protocol, self._parser = protocol, protocol.parser

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parser, name)

    def feed_data(self, data: bytes | memoryview) -> None:
        while True:
            try:
                return self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._format_head() + bytes(data[upgrade.args[0] :])
                self._parser = httptools.HttpRequestParser(self._protocol)

    def _format_head(self) -> bytes:
        method, version = self._parser.get_method(), self._parser.get_http_version().encode()
        if method == b"CONNECT":  # This is an upgrade even without the header.
            raise httptools.HttpParserError("CONNECT isn't supported")
        lines = [b"%s %s HTTP/%s" % (method, self._protocol.url, version)]
        lines += [b"%s: %s" % pair for pair in self._protocol.headers if pair[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])
