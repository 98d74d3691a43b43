"""Shorthands for the Claude API's messages."""


def uses(*calls):
    """An assistant message with these names and arguments."""
    blocks = [
        {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments}
        for number, (name, arguments) in enumerate(calls)
    ]
    return {"role": "assistant", "content": blocks}


def referenced(answer):
    return [block["tool_name"] for block in answer["content"][0]["content"] if "tool_name" in block]
