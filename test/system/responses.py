"""Usage: responses.py URL TOKEN. Prints what OpenAI's SDK sees of the Responses door, as JSON."""

import json
import sys

import openai

url, token = sys.argv[1:]
responses = openai.OpenAI(base_url=f"{url}/v1", api_key=token).responses
tools = [{"type": "function", "name": "weather", "parameters": {"type": "object"}, "strict": True}]


def first_of(stream):
    with stream:
        return next(stream)


events = [first_of(responses.create(model="main", input="slow", tools=tools, background=True, stream=True))]
response_id = events[0].response.id
while events[-1].type != "response.completed":
    events.append(first_of(responses.retrieve(response_id, stream=True, starting_after=events[-1].sequence_number)))
replayed = list(responses.retrieve(response_id, stream=True))

with responses.stream(response_id=response_id, starting_after=3) as stream:
    helped = stream.get_final_response()

# The SDK does not check what it is sent against its types unless it is asked to.
for event in events:
    type(event).model_validate(event.to_dict())

try:
    failure = list(responses.create(model="main", input="cut", stream=True))[-1].type
except openai.APIError as error:
    failure = error.code

print(json.dumps({
    "resumed": [event.to_dict() for event in events],
    "replayed": [event.to_dict() for event in replayed],
    "texts": [helped.output_text, responses.retrieve(response_id).output_text],
    "failure": failure,
}))
