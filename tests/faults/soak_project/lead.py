"""An ACP agent that hands out three tasks and sends a message, with the real team tools."""

import json
import os
import socket
import sys


def use(server, tool, **arguments):
    call = {"name": tool, "arguments": arguments}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    address, path = server["url"].removeprefix("http://").split("/", 1)
    head = [
        f"POST /{path} HTTP/1.1",
        f"Host: {address}",
        "Connection: close",
        "Accept: application/json, text/event-stream",
        "Content-Type: application/json",
        f"Content-Length: {len(body)}",
        *(f"{header['name']}: {header['value']}" for header in server["headers"]),
    ]
    with socket.create_connection(address.split(":")) as connection:
        connection.sendall("\r\n".join([*head, "", body]).encode())
        reply = connection.makefile().read()
    assert '"isError":true' not in reply and '"result"' in reply, reply


def answer(server, prompt):
    if "Tasks that you added have ended" in prompt:
        return "All done." if prompt.endswith("your final answer now.") else "Waiting."
    with open(os.environ["LEDGER"], "a") as ledger:  # noqa: PTH123
        ledger.write("plan\n")
    use(server, "add_task", teammate="scribe", name="first", prompt="<do first>")
    use(server, "send_message", to="scribe", text=f"<mail {os.urandom(8).hex()}>")
    use(server, "add_task", teammate="coder", prompt="<do coder-1 idea.txt>", worktree=True)
    use(server, "add_task", teammate="scribe", name="then", prompt="<do then>", needs=["first"])
    return "Handed out."


def send(**message):
    print(json.dumps(message), flush=True)


for request in map(json.loads, sys.stdin):
    params = request.get("params", {})
    if request["method"] == "session/new":
        [team] = params["mcpServers"]
    if request["method"] == "session/prompt":
        content = {"type": "text", "text": answer(team, params["prompt"][-1]["text"])}
        update = {"sessionUpdate": "agent_message_chunk", "content": content}
        send(method="session/update", params={"sessionId": "s", "update": update})
    if "id" in request:
        able = {"mcpCapabilities": {"http": True}}
        result = {"protocolVersion": 1, "agentCapabilities": able, "sessionId": "s"}
        send(id=request["id"], result=result | {"stopReason": "end_turn"})
