"""What the tests' small agents are made of. Only the standard library, so that they start fast."""

# Agents get these through `import *`.
# ruff: noqa: F401
import json
import os
import ssl
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

env = os.environ
arg = sys.argv[1] if len(sys.argv) > 1 else ""


def opened(url, body=None, headers=None, method=None):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    kind = {"Content-Type": "application/json"} if data is not body else {}
    request = urllib.request.Request(url, data, kind | (headers or {}), method=method)
    # Loading the authorities is a fifth of what an agent costs, and urllib does it for any URL.
    context = None if url.startswith("https") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return urllib.request.urlopen(request, context=context)
    except urllib.error.HTTPError as error:
        return error


def fetch(*arguments, **options):
    with opened(*arguments, **options) as response:
        return f"{response.status} {response.read().decode()}"


def chat(messages, **fields):
    """The assistant's message, or an error's."""
    headers = {"Authorization": f"Bearer {env.get('OPENAI_API_KEY', 'playhead-dummy-key')}"}
    body = {"model": "scripted", "messages": messages, **fields}
    with opened(env["OPENAI_BASE_URL"] + "/chat/completions", body, headers) as response:
        reply = json.load(response)
    return (
        {"content": reply["error"]["message"]}
        if "error" in reply
        else reply["choices"][0]["message"]
    )


def ask(prompt, **fields):
    return chat([{"role": "user", "content": prompt}], **fields)["content"]


class Server:
    """An MCP client over stdio that, like the SDKs, strips its server's environment."""

    def __init__(
        self, name="bare", command=("python", "-m", "bare_server"), first_id=1, environ=None
    ):
        kept = {key: env[key] for key in ("PATH", "HOME", "PYTHONPATH")}
        self.process = subprocess.Popen(
            ["playhead", "wrap", name, "--", *command] if name else command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environ or kept,
            text=True,
        )
        self.next_id = first_id
        self.heard = []
        self.request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}})
        self.send({"method": "notifications/initialized"})

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        self.process.stdin.flush()

    def receive(self):
        while (line := self.process.stdout.readline()) and not line.startswith("{"):
            self.heard.append(line)
        return json.loads(line or "null")

    def request(self, method, params=None):
        self.next_id += 1
        self.send({"id": self.next_id - 1, "method": method, "params": params or {}})
        while (message := self.receive()) and "method" in message:
            self.heard.append(message)
        assert not message or message["id"] == self.next_id - 1, message
        return message

    def begin(self, request_id, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        self.send({"id": request_id, "method": "tools/call", "params": params})

    def call(self, tool, **arguments):
        """The result's text, or an error's."""
        response = self.request("tools/call", {"name": tool, "arguments": arguments})
        if not response:
            return f"the server exited with {self.process.wait()}"
        if "error" in response:
            return response["error"]["message"]
        return response["result"]["content"][0]["text"]

    def close(self):
        self.process.stdin.close()
        return self.process.wait()
