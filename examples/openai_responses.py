"""The Responses API, with the gateway as its tool search. Needs OPENAI_API_KEY."""

from functools import partial

from openai import OpenAI

from gateway import Toolsift

with Toolsift("examples/toolsift.yaml") as sift:
    kit = sift.openai("client")  # or "hosted", for OpenAI's own search
    ask = partial(OpenAI().responses.create, model="gpt-6-sol", instructions=kit.system, tools=kit.tools)
    response = ask(input="What is noon UTC in Tokyo?")
    while outputs := kit.answer(response):
        response = ask(input=outputs, previous_response_id=response.id)
    print(response.output_text)
