"""The harness of every planted fault: it holds a task's written conversations with the model."""

import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

texts, written = (
    json.loads(Path(name).read_text(encoding="utf-8")) for name in ("prompts.json", "written.json")
)
answer = ""
for conversation in written["conversations"].get(sys.stdin.read().strip(), ()):
    messages = [{"role": "system", "content": texts[conversation["agent"]]}]
    functions = (
        {"name": name, "description": texts[name], "parameters": written["parameters"][name]}
        for name in conversation["tools"]
    )
    tools = [{"type": "function", "function": function} for function in functions]
    for message in conversation["messages"]:
        if message["role"] != "assistant":
            messages.append(message)
            continue
        body = {"model": "agent", "messages": messages} | ({"tools": tools} if tools else {})
        key = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
        with urlopen(Request(url, json.dumps(body).encode(), key)) as reply:
            messages.append(json.load(reply)["choices"][0]["message"])
        answer = messages[-1]["content"]
print(answer)
