"""pydantic-ai defers the tools, and toolsift searches them. Needs MODEL, such as openai-chat:gpt-6-sol, and its key."""

import os

from pydantic_ai import Agent, Tool
from pydantic_ai.capabilities import ToolSearch

from gateway import Toolsift

with Toolsift("examples/toolsift.yaml") as sift:
    kit = sift.framework()
    tools = [
        Tool.from_schema(tool.call, tool.name, tool.description, tool.parameters, defer_loading=tool.deferred)
        for tool in kit.functions()
    ]
    search = ToolSearch(strategy=lambda context, queries, deferred: kit.search(*queries))
    agent = Agent(os.environ["MODEL"], instructions=kit.system, tools=tools, capabilities=[search])
    print(agent.run_sync("What is noon UTC in Tokyo?").output)
