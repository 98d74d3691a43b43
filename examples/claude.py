"""Claude finds the tool it needs, and calls it. Needs ANTHROPIC_API_KEY."""

from anthropic import Anthropic

from gateway import Toolsift

with Toolsift("examples/toolsift.yaml") as sift:
    kit = sift.anthropic()
    runner = Anthropic().beta.messages.tool_runner(
        model="claude-sonnet-5-5",
        max_tokens=4096,
        system=kit.system,
        tools=kit.runnable(),
        messages=[{"role": "user", "content": "What is noon UTC in Tokyo?"}],
    )
    print(*(block.text for block in runner.until_done().content if block.type == "text"))
