"""Keeps connections to one API server alive, for the `kubernetes` package to send requests on.

They take the place of its urllib3 pool, which nearly doubles the processor time of a request. A
large release makes thousands, and that time is what it waits for.
"""

import ssl
from collections import deque
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from typing import NamedTuple
from urllib.parse import urlsplit

from urllib3 import Timeout

_HUNG_UP = (BrokenPipeError, ConnectionResetError, ssl.SSLEOFError)


class UnreachableError(Exception):
    """No connection could be made."""


class BrokenError(Exception):
    """The connection ended before the reply did."""


class Reply(NamedTuple):
    """A whole reply, under the names that `kubernetes` reads."""

    status: int
    reason: str
    headers: HTTPMessage
    data: bytes


class Connections:
    """As many connections as there have been requests at once. Threads may share it."""

    def __init__(self, endpoint: str, tls: ssl.SSLContext) -> None:
        self._host, self._tls = urlsplit(endpoint).netloc, tls
        self._idle: deque[HTTPSConnection] = deque()
        self._session: ssl.SSLSession | None = None

    def request(
        self,
        method: str,
        url: str,
        headers: dict[str, str],
        timeout: Timeout,
        body: str | bytes | None = None,
        **_: object,
    ) -> Reply:
        """Returns the reply. It also raises TimeoutError, and SSLError if TLS cannot be set up."""
        kept = self._taken()
        connection = kept or self._connected(timeout)
        try:
            if connection.sock.gettimeout() != timeout.read_timeout:
                connection.sock.settimeout(timeout.read_timeout)
            # A server may refuse a large body before it has read it all, and then hang up.
            with suppress(*_HUNG_UP):
                connection.request(method, url, body, headers)
            response = connection.getresponse()
            reply = Reply(response.status, response.reason, response.headers, response.read())
        except (OSError, HTTPException) as error:
            # The others have been idle for as long, and a function may sleep for hours.
            for each in (connection, *iter(self._taken, None)):
                each.close()
            if isinstance(error, TimeoutError):
                raise
            raise BrokenError(type(error).__name__) from None
        if not response.will_close:
            if not (kept or connection.sock.session_reused):
                # Its ticket has come with the reply. Resuming halves what a handshake costs.
                self._session = connection.sock.session
            self._idle.append(connection)
        return reply

    def _taken(self) -> HTTPSConnection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _connected(self, timeout: Timeout) -> HTTPSConnection:
        seconds = Timeout.resolve_default_timeout(timeout.connect_timeout)
        connection = HTTPSConnection(self._host, timeout=seconds, context=self._tls)
        try:
            # Its own `connect` takes no session.
            HTTPConnection.connect(connection)
            connection.sock = self._tls.wrap_socket(
                connection.sock, server_hostname=connection.host, session=self._session
            )
        except _HUNG_UP as error:
            raise BrokenError(type(error).__name__) from None
        except ssl.SSLError:
            raise
        except OSError:
            raise UnreachableError from None
        return connection
