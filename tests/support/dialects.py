"""The four model APIs: how each one asks, answers and refuses.

A dialect reads a request body, and writes a `Reply` as stream events or as one JSON body.
"""

import json
import shlex
import uuid
from dataclasses import dataclass

from tests.support.steps import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Call,
    Read,
    Request,
    Shell,
    Tool,
    Write,
)


@dataclass
class Reply:
    text: str | None
    calls: list
    truncated: bool = False

    @property
    def halves(self):
        middle = len(self.text) // 2
        return self.text[:middle], self.text[middle:]


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _texts(content):
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or [] if "text" in part]


def _joined(content):
    return "\n".join(_texts(content))


def _since_prompt(messages, prompts_in):
    """The newest prompt, and the messages that follow it."""
    for index in reversed(range(len(messages))):
        if messages[index].get("role") == "user" and (prompts := prompts_in(messages[index])):
            return prompts[-1], messages[index + 1 :]
    return "", []


class Anthropic:
    def read(self, path, headers, body):
        messages = body["messages"]
        prompt, later = _since_prompt(messages, self._prompts)
        blocks = [b for m in later if isinstance(m["content"], list) for b in m["content"]]
        return Request(
            "claude",
            body["model"],
            prompt,
            system=_joined(body.get("system")),
            step=sum(message["role"] == "assistant" for message in later),
            tool_results=[_joined(b.get("content")) for b in blocks if b["type"] == "tool_result"],
            tools=[tool["name"] for tool in body.get("tools", [])],
            schema=body.get("output_config", {}).get("format", {}).get("schema"),
            headers=headers,
            body=body,
        )

    def _prompts(self, message):
        return [t for t in _texts(message["content"]) if not t.startswith("<system-reminder>")]

    def _block(self, call):
        match call:
            case Write(path, content):
                call = Tool("Write", file_path=str(path), content=content)
            case Read(path):
                call = Tool("Read", file_path=str(path))
            case Shell(command):
                call = Tool("Bash", command=command)
            case Call():
                call = Tool(f"mcp__{call.server}__{call.tool}", **call.arguments)
        return {"type": "tool_use", "id": _id("toolu"), "name": call.name, "input": call.arguments}

    def whole(self, request, reply):
        said = [] if reply.text is None else [{"type": "text", "text": reply.text}]
        stop = "max_tokens" if reply.truncated else "tool_use" if reply.calls else "end_turn"
        return {
            "id": _id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": said + [self._block(call) for call in reply.calls],
            "stop_reason": stop,
            "stop_sequence": None,
            "usage": {
                "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
                "cache_read_input_tokens": CACHED_TOKENS,
                "output_tokens": OUTPUT_TOKENS,
            },
        }

    def events(self, request, reply):
        message = self.whole(request, reply)
        opening = {"content": [], "stop_reason": None}
        opening["usage"] = message["usage"] | {"output_tokens": 1}
        yield {"type": "message_start", "message": message | opening}
        for index, block in enumerate(message["content"]):
            if block["type"] == "text":
                empty = block | {"text": ""}
                deltas = [{"type": "text_delta", "text": half} for half in reply.halves]
            else:
                empty = block | {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}}
        yield {"type": "message_stop"}

    def error(self, refusal):
        kind = {
            400: "invalid_request_error",
            401: "authentication_error",
            402: "billing_error",
            403: "permission_error",
            404: "not_found_error",
            413: "request_too_large",
            429: "rate_limit_error",
            529: "overloaded_error",
        }.get(refusal.status, "api_error")
        kind = "billing_error" if refusal.quota else kind
        return {"type": "error", "error": {"type": kind, "message": refusal.message}}


class _OpenAI:
    def error(self, refusal):
        code = "insufficient_quota" if refusal.quota else None
        kind = code or ("server_error" if refusal.status >= 500 else "invalid_request_error")
        return {"error": {"message": refusal.message, "type": kind, "code": code}}


class Responses(_OpenAI):
    def read(self, path, headers, body):
        items = body["input"]
        prompt, later = _since_prompt(items, lambda item: _texts(item["content"]))
        results = [_joined(i["output"]) for i in later if i.get("type", "").endswith("_output")]
        system = [_joined(i.get("content")) for i in items if i.get("role") == "developer"]
        # Newer models get their tools as input items.
        specs = [*(body.get("tools") or []), *(t for item in items for t in item.get("tools", []))]
        return Request(
            "codex",
            body["model"],
            prompt,
            system="\n".join([body.get("instructions", ""), *system]),
            step=len(results),
            tool_results=results,
            tools=[t.get("name", t["type"]) for spec in specs for t in spec.get("tools", [spec])],
            schema=((body.get("text") or {}).get("format") or {}).get("schema"),
            headers=headers,
            body=body,
        )

    def _item(self, request, call):
        namespace = None
        match call:
            case Write(path, content):
                lines = "".join(f"+{line}\n" for line in content.splitlines())
                name = "apply_patch"
                given = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
            case Read(path):
                name, given = "exec_command", {"cmd": f"cat {shlex.quote(str(path))}"}
            case Shell(command):
                name, given = "exec_command", {"cmd": command}
            case Call():
                namespace, name, given = f"mcp__{call.server}", call.tool, call.arguments
            case Tool():
                namespace, _, name = call.name.rpartition(".")
                given = call.arguments
        if "exec" in request.tools and name not in request.tools:  # called from JavaScript
            function = f"{namespace}__{name}".replace("-", "_") if namespace else name
            namespace, name = None, "exec"
            given = f"text(await tools.{function}({json.dumps(given)}));"
        if isinstance(given, str):
            item = {"type": "custom_tool_call", "id": _id("ctc"), "input": given}
        else:
            item = {"type": "function_call", "id": _id("fc"), "arguments": json.dumps(given)}
        item |= {"name": name, "call_id": _id("call")}
        return item | ({"namespace": namespace} if namespace else {})

    def events(self, request, reply):
        response = {"id": _id("resp"), "object": "response"}
        yield {"type": "response.created", "response": response}
        if reply.text is not None:
            phase = "commentary" if reply.calls else "final_answer"
            item = {"type": "message", "id": _id("msg"), "role": "assistant", "phase": phase}
            yield {"type": "response.output_item.added", "item": item | {"content": []}}
            for half in reply.halves:
                yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": half}
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            yield {"type": "response.output_item.done", "item": item | {"content": content}}
        for item in (self._item(request, call) for call in reply.calls):
            yield {"type": "response.output_item.added", "item": item}
            yield {"type": "response.output_item.done", "item": item}
        response["status"] = "incomplete" if reply.truncated else "completed"
        response["usage"] = {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 5},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        if reply.truncated:
            response["incomplete_details"] = {"reason": "max_output_tokens"}
        yield {"type": f"response.{response['status']}", "response": response}


class Chat(_OpenAI):
    def read(self, path, headers, body):
        messages = body["messages"]
        prompt, later = _since_prompt(messages, lambda message: _texts(message["content"]))
        system = "\n".join(_joined(m["content"]) for m in messages if m["role"] == "system")
        vendor = "opencode" if path.startswith("/opencode/") else "openai"
        return Request(
            vendor,
            body.get("model", ""),
            prompt,
            system,
            step=sum(message["role"] == "assistant" for message in later),
            tool_results=[_joined(m["content"]) for m in later if m["role"] == "tool"],
            tools=[tool["function"]["name"] for tool in body.get("tools", [])],
            schema=body.get("response_format", {}).get("json_schema", {}).get("schema"),
            headers=headers,
            body=body,
            aside=vendor == "opencode" and "title generator" in system,
        )

    def _call(self, index, call):
        match call:
            case Write(path, content):
                call = Tool("write", filePath=str(path), content=content)
            case Read(path):
                call = Tool("read", filePath=str(path))
            case Shell(command):
                call = Tool("bash", command=command, description="Run a command")
            case Call():
                call = Tool(f"{call.server}_{call.tool}", **call.arguments)
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        return {"index": index, "id": _id("call"), "type": "function", "function": function}

    def whole(self, request, reply):
        message = {"role": "assistant", "content": reply.text}
        if reply.calls:
            message["tool_calls"] = [self._call(*numbered) for numbered in enumerate(reply.calls)]
        finish = "length" if reply.truncated else "tool_calls" if reply.calls else "stop"
        return {
            "id": _id("chatcmpl"),
            "object": "chat.completion",
            "model": request.model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": INPUT_TOKENS,
                "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
                "completion_tokens": OUTPUT_TOKENS,
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }

    def events(self, request, reply):
        whole = self.whole(request, reply)
        [choice] = whole["choices"]
        chunk = {"id": whole["id"], "object": "chat.completion.chunk", "model": request.model}
        deltas = [{"role": "assistant"}]
        deltas += [{"content": half} for half in reply.halves] if reply.text else []
        deltas += [{"tool_calls": [call]} for call in choice["message"].get("tool_calls", [])]
        for delta in deltas:
            yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        ending = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        yield chunk | {"choices": [ending]}
        yield chunk | {"choices": [], "usage": whole["usage"]}
        yield "[DONE]"


class Gemini:
    def read(self, path, headers, body):
        prompt, later = _since_prompt(body["contents"], self._prompts)
        parts = [part for content in later for part in content["parts"]]
        results = [p["functionResponse"]["response"] for p in parts if "functionResponse" in p]
        functions = [f for t in body.get("tools", []) for f in t.get("functionDeclarations", [])]
        return Request(
            "gemini",
            path.rpartition("/")[2].partition(":")[0],
            prompt,
            system=_joined(body.get("systemInstruction", {}).get("parts")),
            step=sum(content.get("role") == "model" for content in later),
            tool_results=[str(r.get("output") or r.get("error") or r) for r in results],
            tools=[function["name"] for function in functions],
            schema=body.get("generationConfig", {}).get("responseJsonSchema"),
            headers=headers,
            body=body,
            aside=path.endswith(":generateContent"),
        )

    def _prompts(self, content):
        if any("functionResponse" in part for part in content["parts"]):
            return []
        return [t for t in _texts(content["parts"]) if not t.startswith("<session_context>")]

    def _part(self, call):
        match call:
            case Write(path, content):
                call = Tool("write_file", file_path=str(path), content=content)
            case Read(path):
                call = Tool("read_file", file_path=str(path))
            case Shell(command):
                call = Tool("run_shell_command", command=command)
            case Call():
                call = Tool(f"mcp_{call.server}_{call.tool}", **call.arguments)
        return {"functionCall": {"name": call.name, "args": call.arguments}}

    def _chunk(self, request, parts, **candidate):
        candidate |= {"content": {"role": "model", "parts": parts}, "index": 0}
        return {"candidates": [candidate], "modelVersion": request.model}

    def whole(self, request, reply):
        parts = [] if reply.text is None else [{"text": reply.text}]
        parts += [self._part(call) for call in reply.calls]
        usage = {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS - 5,
            "thoughtsTokenCount": 5,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        finish = "MAX_TOKENS" if reply.truncated else "STOP"
        return self._chunk(request, parts, finishReason=finish) | {"usageMetadata": usage}

    def events(self, request, reply):
        if reply.text:
            first, second = reply.halves
            yield self._chunk(request, [{"text": first}])
            reply = Reply(second, reply.calls, reply.truncated)
        yield self.whole(request, reply)

    def error(self, refusal):
        status = {
            400: "INVALID_ARGUMENT",
            401: "UNAUTHENTICATED",
            403: "PERMISSION_DENIED",
            404: "NOT_FOUND",
            429: "RESOURCE_EXHAUSTED",
            500: "INTERNAL",
            503: "UNAVAILABLE",
        }.get(refusal.status, "UNKNOWN")
        daily = {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
        }
        error = {"code": refusal.status, "message": refusal.message, "status": status}
        return {"error": error | {"details": [daily] if refusal.quota else []}}


ROUTES = {
    "/messages": Anthropic(),
    "/responses": Responses(),
    "/chat/completions": Chat(),
    ":streamGenerateContent": Gemini(),
    ":generateContent": Gemini(),
}
