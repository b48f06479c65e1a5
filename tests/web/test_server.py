import json
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import pytest
import trio

from teamflow.errors import TeamflowError
from teamflow.results import Outcome, RunStatus, Status, TaskResult
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.requests import team_of
from teamflow.web.background import serve
from tests.support.waiting import live_processes

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def at(address, path, **query):
    return httpx.URL(address).copy_with(path=path, fragment=None).copy_merge_params(query)


def messages(response):
    return (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))


def test_only_its_own_page_with_the_token_gets_in(ui_command, start_run):
    run = start_run()
    address = ui_command()
    own = f"http://{urlsplit(address).netloc}"
    stop = {"do": "stop", "run": run.header.id, "force": True}
    lead = team_of(StoredRun(run.folder)).inbox("team-lead")
    refused = [
        ({"token": ""}, {}),
        ({"token": "wröng"}, {}),
        ({}, {"Host": "rebound.example"}),
        ({}, {"Host": "127.0.0.1.example"}),
        ({}, {"Origin": "http://other.example"}),
        ({}, {"Origin": "http://127.0.0.1:1"}),
        ({}, {"Origin": "null"}),
    ]
    with httpx.Client(timeout=30) as client:
        for query, headers in refused:
            for method, path in [("GET", "/"), ("GET", "/changes"), ("POST", "/act")]:
                url = at(address, path, **query)
                assert client.request(method, url, headers=headers, json=stop).status_code == 403
            socket_url = at(address, "/socket", **query)
            assert client.get(socket_url, headers=UPGRADE | headers).status_code == 403
        assert lead.unread() == []

        assert client.get(address, headers={"Host": "localhost:9000"}).is_success  # forwarded
        assert client.get(at(address, "/socket"), headers=UPGRADE).status_code == 101
        assert client.post(at(address, "/act"), headers={"Origin": own}, json=stop).is_success
    assert [message.protocol["type"] for message in lead.unread()] == ["shutdown_request"]


def test_a_bad_connection_ends_only_itself(ui, start_run):
    run = start_run()
    address = ui()
    headers = "".join(f"{name}: {value}\r\n" for name, value in UPGRADE.items())
    handshake = f"GET /socket HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n"
    with httpx.stream("GET", at(address, "/changes", run=run.header.id), timeout=30) as response:
        news = messages(response)
        next(news)
        for first in [handshake, handshake.replace("/socket", "/é"), "PRI * HTTP/2.0\r\n\r\n"]:
            with socket.create_connection(("127.0.0.1", urlsplit(address).port), 30) as client:
                client.sendall(first.encode())
                with suppress(OSError):  # The server may have hung up by now.
                    client.recv(1)
                    client.sendall(b"more bytes")
                    client.shutdown(socket.SHUT_WR)
                    client.makefile("rb").read()
        run.add(TaskResult("later", "shell"))
        assert next(each for each in news if "tasks" in each)["order"] == ["later"]
    assert httpx.get(address, timeout=30).is_success


def test_it_listens_on_loopback_alone(ui_command):
    assert httpx.get(address := ui_command(), timeout=30).is_success
    [server] = live_processes("teamflow ui")
    listening = [tuple(c.laddr) for c in server.net_connections() if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", urlsplit(address).port)]


def test_a_bad_request_gets_a_reason(ui, start_run):
    run, address = start_run().header.id, ui()
    for body, reason in [
        (b"\xff{", "decode"),
        (b"[]", "not something that the dashboard can do"),
        (json.dumps({"do": "approve", "run": run, "task": "ghost"}), "has no task 'ghost'"),
        (json.dumps({"do": "stop", "run": f"../runs/{run}", "force": True}), "No run"),
    ]:
        response = httpx.post(at(address, "/act"), content=body, timeout=30)
        assert response.status_code == 400
        assert reason in response.json()["error"]


def test_after_the_first_message_only_changes_are_sent(ui, start_run):
    run = start_run()
    for name in "abc":
        run.add(TaskResult(name, "shell"))
    with httpx.stream("GET", at(ui(), "/changes", run=run.header.id), timeout=30) as response:
        news = messages(response)
        assert [task["id"] for task in next(news)["tasks"]] == ["a", "b", "c"]
        run.update(TaskResult("b", "shell", Status.RUNNING))
        second = next(news)
    assert second["tasks"] == [{"id": "b", "kind": "shell", "status": "running"}]
    assert "graph" not in second


def test_a_browser_that_stops_reading_holds_nothing_up(teamflow, start_run):
    run = start_run()
    run.add(TaskResult("loud", "shell"))
    server = teamflow.start("ui")
    url = at(server.stdout.readline().strip(), "/changes", run=run.header.id, task="loud")
    log = run.log("loud", 1)
    with httpx.stream("GET", url, timeout=30), httpx.stream("GET", url, timeout=30) as reading:
        news = messages(reading)
        for number in range(40):  # more than a socket's buffers hold
            log.note("message", f"{number} {'x' * 300_000}")
            assert next(n for n in news if "log" in n)["log"][0]["text"].startswith(f"{number} ")
        server.terminate()
        assert teamflow.finish(server, timeout=30).code == 0
    log.close()


async def test_beside_a_run_it_tells_the_last_state_and_leaves_nothing(store, start_run, nursery):
    run = start_run()

    async def until_told(scope, task_status):
        with scope:
            await serve(store, task_status=task_status)
        ended.set()

    scope, ended = trio.CancelScope(), trio.Event()
    url = at(await nursery.start(until_told, scope), "/changes", run=run.header.id)
    async with httpx.AsyncClient(timeout=30) as client, client.stream("GET", url) as response:
        statuses = []
        async for line in response.aiter_lines():
            if line.startswith("data: ") and (status := json.loads(line[6:]).get("status")):
                statuses.append(status)
                if status == "running":
                    run.finish(Outcome(RunStatus.PASSED))
                    scope.cancel()
    await ended.wait()
    assert statuses == ["running", "passed"]
    assert live_processes("teamflow.web") == []


async def test_a_port_in_use_is_named(store, teamflow):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(TeamflowError, match=f"port {port}: Address already in use"):
            await serve(store, port)
        refused = teamflow("ui", "--port", port)
    assert refused.code == 2
    assert f"port {port}" in refused.err
