"""`oddsmith lab` and its request validation, over HTTP."""

import re
import signal
import socket

import httpx2
import pytest


@pytest.fixture(scope="module")
def lab(start_lab):
    with start_lab() as started:
        yield started


@pytest.fixture
def client(lab):
    with httpx2.Client(base_url=lab[1], trust_env=False) as client:
        yield client


def test_first_output_line_is_loopback_url(lab, client):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", lab[1])
    page = client.get("/")
    assert "Oddsmith lab" in page.text
    assert "default-src 'self'" in page.headers["content-security-policy"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "example.test"}, 400),
        ({"Host": "localhost.example.test", "Origin": "http://localhost.example.test"}, 400),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
    ],
)
def test_foreign_host_or_origin_is_rejected(client, headers, status):
    assert client.get("/", headers=headers).status_code == status
    assert client.post("/api/line", json={}, headers=headers).status_code == status


@pytest.mark.parametrize(
    "path", ["/app.py", "/%2e%2e/app.py", "/..%2fapp.py", "/chapters/", "/%00"]
)
def test_only_static_files_are_served(client, path):
    assert client.get(path).status_code == 404


@pytest.mark.parametrize(
    ("chapter", "body", "expected_message"),
    [
        ("line", b"", "cannot use these settings"),
        ("line", b'{"column": "\xff"}', "cannot use these settings"),
        ("line", b'{"steps": 1000000}', "<= 515"),
        ("line", b'{"points": [[1e999, 1]]}', "out of range"),
        ("line", b'{"points": [[1, 2]]}', "<= 1"),
        ("line", b'{"points": [' + b"[1, 1]," * 200 + b"[0, 0]]}", "length <= 200"),
        ("line", b'{"colour": 1}', "unknown field"),
        ("line", b'{"data": "own"}', "oddsmith lab DATA --target COL"),
        ("line", b'{"data": "real", "column": "mean radios"}', "'mean radius'"),
        ("descent", b'{"rate": 0}', "> 0"),
        ("boundary", b'{"points": [[1, 1, 5]]}', "below 3"),
        ("decide", b'{"miss": -1}', ">= 0.001"),
    ],
)
def test_invalid_controls_return_400_with_message(client, chapter, body, expected_message):
    response = client.post(f"/api/{chapter}", content=body)
    assert response.status_code == 400
    assert expected_message in response.text


def test_oversized_body_and_unknown_chapter_are_rejected(client):
    assert client.post("/api/line", content=b" " * 40_000 + b"{}").status_code == 413
    assert client.post("/api/line", content=iter([b" " * 20_000] * 2)).status_code == 413
    assert client.post("/api/appendix", json={}).status_code == 404


def test_sigint_exits_without_traceback(start_lab):
    with start_lab() as (process, url), httpx2.Client(trust_env=False) as client:
        client.get(url).raise_for_status()  # leaves a keep-alive connection open
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=10)
    assert (process.returncode, output) == (0, "")
    assert "Traceback" not in errors


def test_port_in_use_is_reported(command):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        status, output, errors = command("lab", "--port", listener.getsockname()[1])
    assert (status, output) == (2, "")
    assert "--port" in errors


def test_data_and_target_are_required_together(command, table_path):
    for arguments in ([table_path], ["--target", "y"], ["--positive", "y"]):
        status, _, errors = command("lab", *arguments)
        assert status == 2
        assert "--target" in errors
    status, _, errors = command("lab", table_path, "--target", "defualt")
    assert status == 2
    assert "'default'" in errors
