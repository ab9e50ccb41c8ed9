"""Builds logs in the shapes that Claude Code and Codex write."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 1, tzinfo=UTC)
SONNET = "claude-sonnet-4-5"


class Log:
    def __init__(self, session, second=0):
        self.session, self.second, self.lines = session, second, []

    def now(self):
        self.second += 1
        return (START + timedelta(seconds=self.second)).isoformat().replace("+00:00", "Z")

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(line) + "\n" for line in self.lines))
        return path


class ClaudeLog(Log):
    def __init__(self, session, second=0, agent=None):
        super().__init__(session, second)
        self.agent, self.last = agent, None

    def line(self, kind, **fields):
        uuid = f"{self.session}-{self.agent}-{len(self.lines):024}"
        common = {"parentUuid": self.last, "isSidechain": bool(self.agent), "userType": "external"}
        common |= {"cwd": "/home/ada/shop", "sessionId": self.session, "version": "2.1.37"}
        common |= {"gitBranch": "main", "type": kind, "uuid": uuid, "timestamp": self.now()}
        self.lines.append(common | ({"agentId": self.agent} if self.agent else {}) | fields)
        self.last = uuid
        return self

    def user(self, content, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def block(self, reply, block, output=1, model=SONNET):
        usage = {"input_tokens": 3, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 7}
        message = {"id": f"msg_{self.session}_{reply:0>20}", "type": "message", "role": "assistant"}
        message |= {"model": model, "content": [block], "usage": usage | {"output_tokens": output}}
        return self.line("assistant", message=message, requestId=f"req_{len(self.lines)}")

    def say(self, reply, text, output=1, **options):
        return self.block(reply, {"type": "text", "text": text}, output, **options)

    def call(self, reply, use, name, arguments, output=1):
        block = {"type": "tool_use", "id": use, "name": name, "input": arguments}
        return self.block(reply, block, output)

    def result(self, use, text, failed=False, **own):
        block = {"type": "tool_result", "tool_use_id": use, "content": text, "is_error": failed}
        return self.user([block], toolUseResult={"stdout": text} | own)

    def turn(self, name, arguments, result, said):
        at = len(self.lines)
        self.say(at, said).call(at, f"toolu_{at}", name, arguments, 20)
        return self.result(f"toolu_{at}", result)


class CodexLog(Log):
    def __init__(self, session, second=0, **meta):
        super().__init__(session, second)
        self.total = {"input_tokens": 0, "cached_input_tokens": 0, "output_tokens": 0}
        meta |= {"id": session, "model_provider": "openai", "base_instructions": {"text": "Code."}}
        self.line("session_meta", **meta).line("turn_context", model="gpt-5")

    def line(self, kind, /, **payload):
        self.lines.append({"timestamp": self.now(), "type": kind, "payload": payload})
        return self

    def item(self, kind, **fields):
        return self.line("response_item", type=kind, **fields)

    def user(self, text):
        self.item("message", role="user", content=[{"type": "input_text", "text": text}])
        return self.line("event_msg", type="user_message", message=text)

    def say(self, text):
        self.item("message", role="assistant", content=[{"type": "output_text", "text": text}])
        return self.line("event_msg", type="agent_message", message=text)

    def call(self, use, name, arguments):
        return self.item("function_call", call_id=use, name=name, arguments=json.dumps(arguments))

    def result(self, use, text):
        return self.item("function_call_output", call_id=use, output=text)

    def count(self, given=100, output=20):
        """Write a call's count, and then repeat it, as Codex does."""
        last = {"input_tokens": given, "cached_input_tokens": 90, "output_tokens": output}
        self.total = {name: self.total[name] + last[name] for name in last}
        info = {"total_token_usage": self.total, "last_token_usage": last}
        self.line("event_msg", type="token_count", info=info)
        return self.line("event_msg", type="token_count", info=info)

    def turn(self, name, arguments, result, said):
        use = f"call_{len(self.lines)}"
        return self.say(said).call(use, name, arguments).count().result(use, result)
