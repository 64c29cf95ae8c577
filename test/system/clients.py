"""Usage: clients.py URL TOKEN. Prints what httpx and OpenAI's SDK see, as JSON."""

import json
import sys

import httpx
import openai

url, token = sys.argv[1:]
sdk = openai.OpenAI(base_url=f"{url}/v1", api_key=token)


def with_httpx(question):
    headers = {"Authorization": f"Bearer {token}", "Accept-Encoding": "gzip"}
    with httpx.stream("POST", f"{url}/chat/stream", json={"q": question}, headers=headers) as response:
        for line in response.iter_lines():
            if line == "event: error":
                yield "<error>"
            elif line.startswith('data: {"content"'):
                yield json.loads(line[len("data: "):])["content"]


def with_sdk(question):
    try:
        for chunk in sdk.chat.completions.create(model="main", messages=[{"role": "user", "content": question}], stream=True):
            if chunk.choices[0].delta.content:
                yield chunk.choices[0].delta.content
    except openai.APIError:
        yield "<error>"


print(json.dumps([["".join(ask("pause")), "".join(ask("cut")), next(ask("stall"))] for ask in (with_httpx, with_sdk)]))
