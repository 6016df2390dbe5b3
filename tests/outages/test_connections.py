"""The connections to an API server, against one on loopback that misbehaves on request."""

import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import trustme
from urllib3 import Timeout

from kubestep.kube.client.api import tls_context
from kubestep.kube.client.connections import BrokenError, Connections, UnreachableError
from kubestep_tools.sandbox.host.server import LOOPBACK, Response, Server

AUTHORITY = trustme.CA()


@pytest.fixture
def tls():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert(LOOPBACK).configure_cert(context)
    return context


@pytest.fixture
def server(tls):
    """It answers with the name of the thread that serves the connection."""
    meeting = threading.Barrier(4)

    def serve(request):
        if request.path == "/meet":
            meeting.wait()
        reply = Response(200, threading.current_thread().name.encode())
        return None if request.path == "/hang-up" else reply

    with closing(Server(serve, tls=tls)) as running:
        yield running
        meeting.abort()


def getter(url, authority=AUTHORITY):
    connections = Connections(url, tls_context(authority.cert_pem.bytes().decode()))

    def get(path="/", seconds=30):
        return connections.request("GET", path, {}, Timeout(connect=30, read=seconds)).data

    return get


def test_connections_are_kept_until_one_breaks_and_then_none_is_trusted(server):
    get = getter(server.url)
    with ThreadPoolExecutor(4) as pool:
        opened = set(pool.map(get, ["/meet"] * 4))
    assert len(opened) == 4 and get() in opened

    with pytest.raises(BrokenError):
        get("/hang-up")

    assert get() not in opened


def test_further_connections_resume_the_session_of_the_first(server, tls):
    get = getter(server.url)
    get()

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(get, ["/meet"] * 4))) == 4

    assert tls.session_stats()["hits"] == 3


def test_connection_that_timed_out_is_not_used_again(server):
    get = getter(server.url)
    first = get()

    with pytest.raises(TimeoutError):
        get("/meet", seconds=0.05)

    assert get() != first


def test_wrong_authority_is_told_from_a_server_that_is_gone(server):
    with pytest.raises(ssl.SSLCertVerificationError):
        getter(server.url, trustme.CA())()
    server.close()
    with pytest.raises(UnreachableError):
        getter(server.url)()


def test_body_that_the_api_server_refuses_unread_gets_its_reason(sandbox):
    plane = sandbox.control_plane
    connections, body = Connections(plane.url, tls_context(plane.ca_pem)), b" " * (32 << 20)
    headers = {"Authorization": "Bearer unknown"}

    reply = connections.request(
        "POST", "/api/v1/namespaces", headers, Timeout(connect=30, read=30), body
    )

    assert reply.status == 401
