"""`oddsmith serve`: the application in this process, and a real server on loopback."""

import http.client
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.testclient import TestClient

import oddsmith
from oddsmith.serving.app import create_app
from oddsmith.serving.openapi import MAX_BODY_BYTES
from oddsmith.serving.server import open_listener
from tests.serving.tables import RECORD, fit_model, make_records

TIMEOUT_SECONDS = 60
CELLS = st.sampled_from([None, True, 1, 2.5, 999, 2**70, "1", "1,5", "45%", "plus", "02/03/2021"])


@pytest.fixture(scope="module")
def client():
    return TestClient(create_app(fit_model("churn")._artifact))


@contextmanager
def start_server(directory):
    fit_model("churn").save(directory / "model.json")
    arguments = [sys.executable, "-m", "oddsmith", "serve", directory / "model.json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, **pipes) as process:
        try:
            yield process, urlsplit(process.stdout.readline().strip())
        finally:
            process.kill()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with start_server(tmp_path_factory.mktemp("server")) as (_, url):
        yield url


def open_connection(url):
    return closing(http.client.HTTPConnection(url.hostname, url.port, timeout=TIMEOUT_SECONDS))


def post_body(connection, body):
    connection.request("POST", "/predict", body)
    response = connection.getresponse()
    return response.status, json.load(response)


def predict_offline(target, records, path, reason_count=0):
    fit_model(target).write_predictions(records, path / "expected.jsonl", reasons=reason_count)
    return list(map(json.loads, (path / "expected.jsonl").read_bytes().splitlines()))


@pytest.mark.parametrize("target", ["churn", "tier"])
@pytest.mark.parametrize("row_count", [1, 3, 300])
def test_reply_equals_predict(target, row_count, tmp_path):
    client = TestClient(create_app(fit_model(target)._artifact))
    records = make_records(row_count, seed=2)
    reply = client.post("/predict?reasons=2", json=records).json()
    assert reply["predictions"] == predict_offline(target, records, tmp_path, 2)
    assert reply["warnings"] == []


@pytest.mark.parametrize(
    "options",
    [
        {"min_confidence": 0.8},
        {"costs": {"No": {"Yes": 1, "review": 0.2}, "Yes": {"No": 1, "review": 0.2}}},
    ],
)
def test_abstentions_equal_predict(loans, options, tmp_path):
    model = oddsmith.fit(loans(), "default", **options)
    records = loans().dropna().to_dict("records")
    model.write_predictions(records, tmp_path / "expected.jsonl")
    expected = list(map(json.loads, (tmp_path / "expected.jsonl").read_bytes().splitlines()))
    client = TestClient(create_app(model._artifact))
    assert client.post("/predict", json=records).json()["predictions"] == expected
    assert {row["prediction"] for row in expected} >= {"No", None}
    schema = client.get("/openapi.json").json()["components"]["schemas"]["Predictions"]
    assert schema["properties"]["predictions"]["items"]["required"] == list(expected[0])


def test_row_is_independent_of_its_batch(client):
    row = RECORD | {"opened": "03/04/2021", "amount": "1.234"}
    other = RECORD | {"opened": "04/25/2021", "amount": "1,5"}  # month first, and a decimal comma
    alone, batched = (client.post("/predict", json=body).json() for body in (row, [row, other]))
    assert batched["predictions"][:1] == alone["predictions"]


@given(st.sampled_from(list(RECORD)), st.lists(CELLS, min_size=2, max_size=4))
def test_long_batch_of_mixed_types_equals_single_rows(client, name, cells):
    rows = [RECORD | {name: cell} for cell in cells]
    replies = [client.post("/predict", json=row).json() for row in rows]
    accepted = [row for row, reply in zip(rows, replies, strict=True) if "error" not in reply]
    expected = [reply["predictions"][0] for reply in replies if "error" not in reply]
    assert client.post("/predict", json=accepted * 50).json()["predictions"] == expected * 50


def test_names_match_as_in_predict_and_extra_keys_are_ignored(client):
    renamed = {name.upper(): value for name, value in RECORD.items()} | {"extra": {"a": [1]}}
    first, second = client.post("/predict", json=[RECORD, renamed]).json()["predictions"]
    assert first == second


def test_reply_carries_diagnostics(client):
    reply = client.post("/predict", json=RECORD | {"plan": "gold"}).json()
    assert [(d["code"], d["column"]) for d in reply["diagnostics"]] == [("unseen_levels", "plan")]
    assert "gold" in reply["warnings"][0]


def test_byte_order_mark_is_ignored(client):
    assert client.post("/predict", content=json.dumps(RECORD).encode("utf-8-sig")).is_success


def test_empty_batch_has_no_predictions(client):
    assert client.post("/predict", json=[]).json()["predictions"] == []


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"", 400, "not valid JSON"),
        (b'{"amount": NaN}', 400, "not valid JSON"),
        (b'{"plan": "\xff"}', 400, "not valid JSON"),
        (b"[1]", 422, "array of rows"),
        (b'{"amount": 1e999}', 422, "out of range"),
        pytest.param(b'{"a":' + b"[" * 10**6, 422, "nested too deeply", id="nested"),
        ([RECORD, {"amount": 1}], 422, "Row 1 has no columns 'visits'"),
        (RECORD | {"amount": [1]}, 422, "column 'amount': expected a number value, not an array"),
        (RECORD | {"plan": {}}, 422, "not an object"),
        (RECORD | {"amount": True}, 422, "not a boolean"),
        (RECORD | {"amount": "lots"}, 422, "'amount': expected a number, not 'lots'"),
        (RECORD | {"amount": 10**400}, 422, "'amount': expected a number"),
        (RECORD | {"opened": "soon"}, 422, "'opened': expected a date"),
    ],
)
def test_bad_body_names_its_cause(client, body, status, message):
    response = client.post("/predict", content=body if type(body) is bytes else json.dumps(body))
    assert response.status_code == status and message in response.json()["error"]


@pytest.mark.parametrize("query", ["reasons=-1", "reasons=two", "reasons=101", "reason=1"])
def test_bad_query_is_rejected(client, query):
    response = client.post(f"/predict?{query}", json=RECORD)
    assert response.status_code == 422 and "'reasons'" in response.json()["error"]


def test_server_fault_is_500_and_logs_no_values(client, monkeypatch, caplog):
    def fail(artifact, rule, reason_count, frame):
        raise ValueError(frame["note"].values[0])

    monkeypatch.setattr("oddsmith.serving.scoring.compute_output_columns", fail)
    response = client.post("/predict", json=RECORD)
    assert response.status_code == 500 and "ValueError" in caplog.text
    assert RECORD["note"] not in caplog.text + response.text


def test_openapi_describes_model_columns(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert schemas["Row"]["required"] == list(RECORD)
    properties = schemas["Row"]["properties"]
    assert set(properties["plan"]["examples"]) == {"basic", "plus", "café"}
    example = {name: column.get("examples", [None])[0] for name, column in properties.items()}
    reply = client.post("/predict", json=example).json()
    described = schemas["Predictions"]["properties"]
    assert list(reply) == list(described)
    assert list(reply["predictions"][0]) == described["predictions"]["items"]["required"]


def test_occupied_port_is_an_input_error(command):
    fit_model("churn").save("model.json")
    with open_listener("127.0.0.1", 0) as listener:
        status, text, errors = command("serve", "model.json", "--port", listener.getsockname()[1])
    assert (status, text) == (2, "") and "--port" in errors


def test_server_listens_on_loopback_and_is_healthy(url):
    with open_connection(url) as connection:
        connection.request("GET", "/health")
        assert json.load(connection.getresponse()) == {"status": "ok"}
    assert url.hostname == "127.0.0.1"


def test_concurrent_replies_equal_predict(url, tmp_path):
    records = make_records(400, seed=3)

    def request_all(batch_size):
        with open_connection(url) as connection:
            batches = (records[start : start + batch_size] for start in range(0, 400, batch_size))
            replies = [post_body(connection, json.dumps(batch))[1] for batch in batches]
        return [row for reply in replies for row in reply["predictions"]]

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(request_all, [1, 7, 200, 400]))
    assert results == [predict_offline("churn", records, tmp_path)] * 4


@pytest.mark.parametrize("is_chunked", [False, True])
def test_oversized_body_is_413(url, is_chunked):
    body = b" " * (MAX_BODY_BYTES + 1)
    with open_connection(url) as connection:
        status, reply = post_body(connection, iter([body]) if is_chunked else body)
    assert status == 413 and "10,000,000 bytes" in reply["error"]


def wait_until_refused(url):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with open_connection(url) as connection:
            try:
                connection.connect()
            except ConnectionError:
                return
        time.sleep(0.05)
    pytest.fail("the server still accepts connections")


@pytest.mark.skipif(os.name == "nt", reason="needs SIGTERM")
def test_sigterm_finishes_open_request_and_log_has_no_values(tmp_path):
    body = json.dumps(RECORD | {"plan": "private-level"}).encode()
    with (
        start_server(tmp_path) as (process, url),
        open_connection(url) as first,
        open_connection(url) as second,
    ):
        first.request("POST", "/predict", body[:10], {"Content-Length": len(body)})
        assert post_body(second, body)[0] == 200  # so the first request has been received too
        process.send_signal(signal.SIGTERM)
        wait_until_refused(url)
        first.send(body[10:])
        assert len(json.load(first.getresponse())["predictions"]) == 1
        log = "".join(process.communicate(timeout=TIMEOUT_SECONDS))
    assert process.returncode == 0 and "private-level" not in log
