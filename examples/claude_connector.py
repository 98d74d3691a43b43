"""No loop at all: the Claude API calls the gateway itself.

Needs ANTHROPIC_API_KEY, GATEWAY_URL (public, https) and GATEWAY_TOKEN.
"""

import os

from anthropic import Anthropic

from gateway import Toolsift

url, token = os.environ["GATEWAY_URL"], os.environ["GATEWAY_TOKEN"]
with Toolsift(url=url, token=token) as sift:
    toolset = sift.toolset(url, token=token)

question = {"role": "user", "content": "What is noon UTC in Tokyo?"}
request = {"model": "claude-sonnet-5-5", "max_tokens": 4096, "messages": [question], **toolset}
print(Anthropic().beta.messages.create(**request).to_json())
