"""Makes each kind of exchange: a streamed and a plain model call, and MCP over both transports."""

import json
import os
import subprocess
import sys
import urllib.request


def post(url, body):
    headers = {"Content-Type": "application/json"}
    headers["Authorization"] = f"Bearer {os.environ['OPENAI_API_KEY']}"
    with urllib.request.urlopen(
        urllib.request.Request(url, json.dumps(body).encode(), headers)
    ) as reply:
        return reply.read().decode()


def call(name, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


server = ["playhead", "wrap", "bare", "--", "python", "-m", "bare_server"]
with subprocess.Popen(server, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bare:
    hello = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {}}
    ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    for message in (hello, ready, call("echo", text="tea")):
        print(json.dumps(message), file=bare.stdin, flush=True)
        echoed = bare.stdout.readline() if "id" in message else None
paid = [post(os.environ["PLAYHEAD_MCP_BANK_URL"], call("pay", cents=250)) for _ in range(2)]
messages = [
    {"role": "system", "content": f"Be brief. You work in {os.getcwd()}, and count in cents."}
]
for words, stream in ((f"{echoed} {paid}", True), (sys.argv[1], False)):
    messages.append({"role": "user", "content": words})
    body = {"model": "scripted", "messages": messages, "stream": stream}
    answer = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
print(json.loads(answer)["choices"][0]["message"]["content"])
