"""The stdio server that the suite's scenarios describe. It speaks 2026-07-28 with `--modern`, else 2025-11-25.

A tool that needs input yields its questions by key and is sent the answers, so it is written once for both eras.
"""

import itertools
import json
import queue
import sys
import threading
import time
from inspect import isgenerator

IS_MODERN = "--modern" in sys.argv
META = "io.modelcontextprotocol/"
IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
AUDIO = {"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}
ROOTS = {"method": "roots/list", "params": {}}
CAPABILITY_FOR = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}
awaited, listens, states, numbers, lock = {}, {}, {}, itertools.count(1), threading.Lock()


class Refusal(Exception):
    pass


def send(*messages):
    with lock:
        print("\n".join(json.dumps({"jsonrpc": "2.0", **message}) for message in messages), flush=True)


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Embedded."}}


def form(message="Who are you?", **fields):
    schema = {"type": "object", "properties": fields or {"name": {"type": "string"}}}
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def sample(prompt="Say something."):
    params = {"messages": [{"role": "user", "content": text(prompt)}], "maxTokens": 100}
    return {"method": "sampling/createMessage", "params": params}


def asking(*rounds, words="Answers"):
    answers = {}
    for questions in rounds:
        answers |= yield questions
    return [text(f"{words}: {json.dumps(answers)}")]


def with_progress(params):
    for progress in (0, 50, 100):
        report = {"progressToken": params["_meta"]["progressToken"], "progress": progress, "total": 100}
        send({"method": "notifications/progress", "params": report})
        time.sleep(0.05)
    return [text("Done.")]


def with_logging(params):
    for line in ("Started", "Working", "Finished") if not IS_MODERN or META + "logLevel" in params["_meta"] else ():
        send({"method": "notifications/message", "params": {"level": "info", "data": line}})
        time.sleep(0.05)
    return [text("Done.")]


def within_capabilities(params):
    """A legacy server sees the gateway's capabilities, so it finds out by asking."""
    if IS_MODERN and "elicitation" not in params["_meta"][META + "clientCapabilities"]:
        return (yield from asking({"greeting": sample()}))
    try:
        return (yield from asking({"user_name": form()}))
    except Refusal:
        return (yield from asking({"greeting": sample()}))


def grow(kind, entries):
    entries[f"added_{next(numbers)}"] = lambda params: [text("New.")]
    method = f"notifications/{kind}/list_changed"
    for stream in [stream for stream, wanted in listens.items() if wanted.get(f"{kind}ListChanged")]:
        send({"method": method, "params": {"_meta": {META + "subscriptionId": stream}}})
    if not IS_MODERN:
        send({"method": method})
    return [text("Changed.")]


OPTIONS = ["option1", "option2", "option3"]
TITLED = [{"const": option, "title": option.title()} for option in OPTIONS]
DEFAULTS = form(
    name={"type": "string", "default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
ENUMS = form(
    untitledSingle={"type": "string", "enum": OPTIONS},
    titledSingle={"type": "string", "oneOf": TITLED},
    legacyEnum={"type": "string", "enum": OPTIONS, "enumNames": ["One", "Two", "Three"]},
    untitledMulti={"type": "array", "items": {"type": "string", "enum": OPTIONS}},
    titledMulti={"type": "array", "items": {"anyOf": TITLED}},
)
INPUT = "test_input_required_result_"
TOOLS = {
    "test_simple_text": lambda _: [text("This is a simple text response for testing.")],
    "test_image_content": lambda _: [IMAGE],
    "test_audio_content": lambda _: [AUDIO],
    "test_embedded_resource": lambda _: [embedded("test://embedded-resource")],
    "test_multiple_content_types": lambda _: [text("Several:"), IMAGE, embedded("test://mixed-content-resource")],
    "test_error_handling": lambda _: [text("This tool always fails.")],
    "test_tool_with_progress": with_progress,
    "test_tool_with_logging": with_logging,
    "test_logging_tool": with_logging,
    "test_sampling": lambda params: asking({"reply": sample(params["arguments"]["prompt"])}),
    "test_elicitation": lambda params: asking({"user": form(params["arguments"]["message"])}),
    "test_elicitation_sep1034_defaults": lambda _: asking({"form": DEFAULTS}),
    "test_elicitation_sep1330_enums": lambda _: asking({"form": ENUMS}),
    "test_missing_capability": lambda _: asking({"reply": sample()}),
    "test_streaming_elicitation": lambda _: asking({"user": form()}),
    "test_trigger_tool_change": lambda _: grow("tools", TOOLS),
    "test_trigger_prompt_change": lambda _: grow("prompts", PROMPTS),
    INPUT + "elicitation": lambda _: asking({"user_name": form()}),
    INPUT + "sampling": lambda _: asking({"capital_question": sample()}),
    INPUT + "list_roots": lambda _: asking({"client_roots": ROOTS}),
    INPUT + "request_state": lambda _: asking({"confirm": form()}, words="state-ok"),
    INPUT + "multiple_inputs": lambda _: asking({"user_name": form(), "greeting": sample(), "client_roots": ROOTS}),
    INPUT + "multi_round": lambda _: asking({"step1": form()}, {"step2": form()}),
    INPUT + "tampered_state": lambda _: asking({"confirm": form()}),
    INPUT + "capabilities": within_capabilities,
}
PROMPTS = {
    "test_simple_prompt": lambda _: [text("A simple prompt.")],
    "test_prompt_with_arguments": lambda params: [text(json.dumps(params["arguments"]))],
    "test_prompt_with_embedded_resource": lambda params: [embedded(params["arguments"]["resourceUri"])],
    "test_prompt_with_image": lambda _: [IMAGE, text("Describe it.")],
    INPUT + "prompt": lambda _: asking({"user_context": form()}),
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Static text."},
    "test://static-binary": {"mimeType": "image/png", "blob": IMAGE["data"]},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
}


def ask_by_requests(work):
    questions = next(work)
    while True:
        ids = {key: next(numbers) for key in questions}
        awaited.update({number: queue.Queue() for number in ids.values()})
        send(*({"id": ids[key], **question} for key, question in questions.items()))
        replies = {key: awaited[number].get() for key, number in ids.items()}
        if errors := [reply["error"] for reply in replies.values() if "error" in reply]:
            questions = work.throw(Refusal(errors[0]))
        else:
            questions = work.send({key: reply["result"] for key, reply in replies.items()})


def ask_by_result(work, params):
    answers = states.get(params.get("requestState"), {}) | (params.get("inputResponses") or {})
    questions = next(work)
    while questions.keys() <= answers.keys():
        questions = work.send({key: answers[key] for key in questions})
    needed = {CAPABILITY_FOR[question["method"]] for question in questions.values()}
    if missing := needed - params["_meta"][META + "clientCapabilities"].keys():
        data = {"requiredCapabilities": {name: {} for name in missing}}
        raise Refusal({"code": -32021, "message": "A capability is missing", "data": data})
    states[state := f"state-{next(numbers)}"] = answers
    return {"resultType": "input_required", "inputRequests": questions, "requestState": state}


def run(entries, params, as_result):
    if params["name"] not in entries:
        raise Refusal({"code": -32602, "message": "Unknown name"})
    work = entries[params["name"]](params)
    if not isgenerator(work):
        return as_result(work)
    try:
        return ask_by_result(work, params) if IS_MODERN else ask_by_requests(work)
    except StopIteration as end:
        return as_result(end.value)


def answer(request):
    params, changing = request.get("params", {}), {"listChanged": True}
    offered = {"tools": changing, "prompts": changing, "resources": {"subscribe": True}}
    hello, info = {"capabilities": offered | {"logging": {}, "completions": {}}}, {"name": "fixture", "version": "1"}
    match request["method"]:
        case "initialize" if not IS_MODERN:
            return hello | {"protocolVersion": "2025-11-25", "serverInfo": info}
        case "server/discover" if IS_MODERN:
            return hello | {"supportedVersions": ["2026-07-28"], "_meta": {META + "serverInfo": info}}
        case "subscriptions/listen" if IS_MODERN:
            listens[request["id"]] = params["notifications"]
            honoured = {"notifications": params["notifications"], "_meta": {META + "subscriptionId": request["id"]}}
            return send({"method": "notifications/subscriptions/acknowledged", "params": honoured})
        case "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" if not IS_MODERN:
            return {}
        case "tools/list":
            return {"tools": [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
        case "tools/call":
            return run(TOOLS, params, lambda blocks: {"content": blocks, "isError": "error" in params["name"]})
        case "prompts/list":
            return {"prompts": [{"name": name, "description": name} for name in PROMPTS]}
        case "prompts/get":
            return run(PROMPTS, params, lambda blocks: {"messages": [{"role": "user", "content": b} for b in blocks]})
        case "resources/list":
            return {"resources": [{"uri": uri, "name": uri, "description": uri} for uri in RESOURCES]}
        case "resources/templates/list":
            return {"resourceTemplates": [{"uriTemplate": "test://template/{id}/data", "name": "template"}]}
        case "resources/read" if (uri := params["uri"]) in RESOURCES or uri.startswith("test://template/"):
            return {"contents": [{"uri": uri, **RESOURCES.get(uri, {"text": f"Data of {uri}"})}]}
        case "resources/read":
            raise Refusal({"code": -32602 if IS_MODERN else -32002, "message": "Not found", "data": {"uri": uri}})
        case "completion/complete":
            return {"completion": {"values": ["paris", "park"]}}
    raise Refusal({"code": -32601, "message": "Method not found"})


def handle(request):
    try:
        if (result := answer(request)) is not None:
            send({"id": request["id"], "result": {"resultType": "complete", **result} if IS_MODERN else result})
    except Refusal as refusal:
        send({"id": request["id"], "error": refusal.args[0]})


for message in map(json.loads, sys.stdin):
    if "method" not in message:
        awaited[message["id"]].put(message)
    elif "id" in message:
        threading.Thread(target=handle, args=[message], daemon=True).start()
