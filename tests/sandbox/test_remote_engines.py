"""An engine behind TLS, one that a Docker context names, and one over ssh."""

import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import suppress

import docker
import pytest

from gradeproof.sandbox.images.engine import Engine
from gradeproof.util.errors import NoEngineError
from support import cli_json, free_port, lacking, program

ONLY = ("--only", "reference-fails", "--sandbox", "docker")


@pytest.fixture
def local_socket(engine):
    adapter = getattr(engine.api, "_custom_adapter", None)
    return getattr(adapter, "socket_path", None) or lacking("this test needs an engine on a Unix socket")


def relay(client, path):
    """Pass bytes both ways until the engine hangs up. The end of the client's input is passed on, as dockerd does."""
    with client, socket.socket(socket.AF_UNIX) as upstream:
        upstream.connect(path)
        sources = [client, upstream]
        while True:
            for source in select.select(sources, [], [])[0]:
                if data := source.recv(1 << 16):
                    (upstream if source is client else client).sendall(data)
                elif source is upstream:
                    return
                else:
                    sources.remove(client)
                    upstream.shutdown(socket.SHUT_WR)


@pytest.fixture
def behind_tls(local_socket, tmp_path, monkeypatch):
    """Serve the engine on loopback, only to the holder of a new certificate."""
    key, certificate = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    command = [program("openssl"), *request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    (tmp_path / "ca.pem").symlink_to(certificate)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED
    context.options |= ssl.OP_IGNORE_UNEXPECTED_EOF

    def handle(connection, *_):
        with suppress(OSError):
            relay(context.wrap_socket(connection, server_side=True), local_socket)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_address[1]}")
        monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
        monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path))
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", ssl.get_default_verify_paths().openssl_cafile)
        yield
        server.shutdown()


def scored_then_cached(task, *arguments):
    runs = [cli_json("probe", task, *ONLY, *arguments, timeout=120)[1]["tasks"][0] for _ in range(2)]
    assert runs[0]["candidates"], runs[0]["reason"]
    return [(run["candidates"][0]["score"], run["cached"]) for run in runs] == [(1, False), (1, True)]


def test_an_engine_behind_tls(stand_in, greet, behind_tls):
    assert scored_then_cached(greet, *stand_in)


def test_the_engine_of_a_context(stand_in, greet, local_socket, tmp_path, monkeypatch):
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text("{}")
    (link := tmp_path / "e.sock").symlink_to(local_socket)
    docker.ContextAPI.create_context("other", host=f"unix://{link}")
    monkeypatch.setenv("DOCKER_CONTEXT", "other")
    assert scored_then_cached(greet, *stand_in)
    link.unlink()
    with pytest.raises(NoEngineError, match=r"answers at .*e\.sock"):
        Engine()
    monkeypatch.setenv("DOCKER_CONTEXT", "misspelt")
    with pytest.raises(NoEngineError, match="no Docker context misspelt"):
        Engine()


def test_ssh_names_the_package_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "paramiko", None)
    monkeypatch.setenv("DOCKER_HOST", f"ssh://127.0.0.1:{free_port()}")
    with pytest.raises(NoEngineError, match="needs the package paramiko"):
        Engine()
