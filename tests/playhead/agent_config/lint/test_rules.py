import json
import subprocess
from pathlib import Path

import pytest

from playhead.agent_config.lint.linting import lint
from tests.analysis.traffic import Agent, with_one_value_replaced
from tests.playhead.agent_config.lint.workspace import hooks, write

SETTINGS, AGENT = ".claude/settings.json", ".claude/agents/a.md"
TOKEN = "ghp_" + "a1B2c3D4e5" * 4
OBJECT = {"type": "object", "properties": {"id": {"type": "string"}}}


def rules(path, content, **options):
    write(path, content)
    linted = lint(**options)
    assert not linted.failures
    return " ".join(each.rule for each in linted.findings)


def matter(*lines):
    return "\n".join(["---", *lines, "---", "Do it well.", ""])


# fmt: off
@pytest.mark.parametrize(("server", "found"), [
    ({"command": "sh", "args": ["server.sh", "--port", "80"], "env": {"MODE": "${NOT_SET:-a}"}}, ""),
    ({"command": "sh", "args": ["${CLAUDE_PROJECT_DIR:-.}/server.sh"]}, ""),
    ({"command": "sh", "args": ["elsewhere.sh"], "cwd": "sub"}, ""),
    ({"command": "sh", "env": {"TOKEN": "your-token-here", "KEY_FILE": "/etc/k.pem", "AUTH": "oauth2"}}, ""),
    ({"command": "sh", "args": ["postgres://postgres:postgres@localhost/db"]}, ""),
    ({"type": "streamable-http", "url": "https://a.test/mcp", "headers": {"Authorization": "Bearer ${HOME}"}}, ""),
    ({"type": "http", "url": ""}, ""),
    ({"type": "http", "url": "${NOT_SET}/mcp"}, "unset-variable"),
    ({"command": "${NOT_SET}/server"}, "unset-variable"),
    ({"command": "no-such-program"}, "missing-command"),
    ({"command": ".venv/bin/python", "args": ["dist/server.py"]}, "missing-command missing-command"),
    ({"command": "sh", "args": ["sever.sh"]}, "missing-script"),
    ({"command": "./server.sh"}, "not-executable"),
    ({"command": "npx -y server"}, "invalid-value"),
    ({"command": "sh", "arg": []}, "unknown-key"),
    ({"command": "sh", "args": "-c"}, "shape"),
    ({"command": "sh", "env": {"PORT": 80}}, "shape"),
    ({"type": "http"}, "missing-key"),
    ({}, "missing-key"),
    ({"url": "https://a.test"}, "transport"),
    ({"type": "websocket", "url": "wss://a.test"}, "transport"),
    ({"type": "ws", "url": "https://a.test"}, "transport"),
    ({"command": "sh", "env": {"GH": TOKEN}}, "secret"),
    ({"command": "sh", "env": {"GH": f"${{GH_UNSET:-{TOKEN}}}"}}, "secret"),
    ({"command": "sh", "env": {"DB_PASSWORD": "k9Xw2mQp7z"}}, "secret"),
    ({"command": "sh", "args": ["--api-key", "k9Xw2mQp7z"]}, "secret"),
    ({"command": "sh", "args": ["--token=k9Xw2mQp7z"]}, "secret"),
    ({"type": "sse", "url": "https://a.test/?api_key=k9Xw2mQp7z"}, "secret"),
    ({"type": "http", "url": "https://a.test", "headers": {"Authorization": "Bearer k9Xw2mQp7z"}}, "secret"),
])
def test_servers(server, found):
    write("server.sh", "")
    assert rules(".mcp.json", {"mcpServers": {"shop": server}}) == found


@pytest.mark.parametrize(("settings", "found"), [
    ({"permissions": {"allow": ["Bash(ls)"]}, "model": "opus"}, ""),
    (hooks('"$CLAUDE_PROJECT_DIR"/guard.sh', matcher="Edit|Write, MultiEdit"), ""),
    (hooks('A=1 sh "${CLAUDE_PROJECT_DIR}/guard.sh" 2>&1 | cat >> "log file"', matcher="Task(Get|List)"), ""),
    (hooks("[ -f gone.sh ] && ./gone.sh", "./gone.sh || true", "cd sub && ./gone.sh", "$TOOLS/gone.sh"), ""),
    (hooks({"command": "${CLAUDE_PROJECT_DIR}/guard.sh", "args": [], "if": "Bash(git *)"}), ""),
    (hooks({"type": "prompt", "prompt": "Safe?"}, matcher="Bash|bash"), ""),
    (hooks("true", matcher="(?<=a|bc)d"), ""),
    (hooks("true", event="FileChanged", matcher="*.env"), ""),
    (hooks('"$CLAUDE_PROJECT_DIR"/gone.sh'), "missing-script"),
    (hooks("cat | sh .claude/hooks/gone.sh"), "missing-script"),
    (hooks("no-such-program --fix"), "missing-command"),
    (hooks("declare -r a=1; shopt -s nullglob; alias b=true; b"), ""),
    (hooks("echo true > made.sh && sh made.sh"), ""),
    (hooks("~/bin/notify.sh"), "missing-command"),
    (hooks("true", event="PreTooluse"), "unknown-event"),
    (hooks("true", matcher="*.py"), "invalid-matcher"),
    (hooks("true", matcher="(?i)bash"), "invalid-matcher"),
    (hooks("true", matcher="bash"), "misspelt-tool"),
    (hooks("true", matcher="mcp__shop"), "never-runs"),
    (hooks("true", matcher="Bash(git *)"), "never-runs"),
    (hooks("true", matcher="mcp__shop__pay"), "undeclared-server"),
    (hooks("true", matcher=["Bash"]), "shape"),
    (hooks("true", matchers="Bash"), "unknown-key"),
    (hooks("true", event="Stop", matcher="Bash"), "no-effect"),
    (hooks("true", event="SessionStart", matcher="start"), "unknown-value"),
    (hooks({"command": "true", "if": "Bash(ls)"}, event="Stop"), "never-runs"),
    (hooks({"command": "true", "if": "Bash(ls) || Bash(rm *)"}), "never-runs"),
    (hooks({"command": "true", "if": "mcp__shop__*"}), "never-runs"),
    (hooks({"command": "true", "timeout": "5"}), "invalid-value"),
    (hooks({"command": "true", "timeout": 30000}), "long-timeout"),
    (hooks({"type": "shell", "command": "true"}), "invalid-value"),
    (hooks({"type": "mcp_tool", "server": "shop"}), "missing-key"),
    ({"hooks": {"Stop": [{"type": "command", "command": "true"}]}}, "missing-key"),
    (hooks("true")["hooks"], "shape"),
    ({"env": {"GH": TOKEN}}, "secret"),
    ('{"hooks": {"Stop": [{"hooks": []}], "Stop": [{"hooks": []}]}}', "duplicate-key"),
])
def test_hook_settings(settings, found):
    write("guard.sh", "", 0o755)
    assert rules(SETTINGS, settings) == found


@pytest.mark.parametrize(("lines", "by_specification", "for_claude_code"), [
    (["name: pack", "description: Packs.", "allowed-tools: Bash(git add *) Read", "metadata: {a: b}"], "", ""),
    (["name: pack", "description: " + "a" * 1024], "", ""),
    (["name: pack", "description: " + "a" * 1025], "too-long", ""),
    (["name: pack", "description: " + "a" * 1537], "too-long", "description"),
    (["name: pack", "description: a", "compatibility: " + "a" * 501], "too-long", ""),
    (["name: Pack It", "description: a"], "invalid-name", ""),
    (["name: other", "description: a"], "invalid-name", ""),
    (["description: a"], "missing-key", ""),
    ([], "missing-key missing-key", "description"),
    (["name: pack", "description: Use when: packing"], "syntax", "loose-yaml"),
    (["name: pack", "description: a", "argument-hint: [a] [b]"], "syntax unknown-key", "loose-yaml"),
    (["name: pack", "description: a", "user-invocable: No"], "unknown-key", ""),
    (["name: pack", "description: a", "user-invocable: never"], "unknown-key", "invalid-value"),
    (["name: pack", "description: a", "allowed_tools: Read"], "unknown-key", "unknown-key"),
    (["name: pack", "description: a", "allowed-tools: [Raed]"], "", "misspelt-tool"),
    (["name: pack", "description: a", "hooks:", "  Stopp: []"], "unknown-key", "unknown-event"),
    (["name: pack", "  - a: [b"], "syntax", "syntax"),
])
def test_skills(lines, by_specification, for_claude_code):
    assert rules("skills/pack/SKILL.md", matter(*lines)) == by_specification
    assert rules("skills/pack/SKILL.md", matter(*lines), skill_profile="claude-code") == for_claude_code
    Path(".claude").mkdir()
    Path("skills").rename(".claude/skills")
    assert " ".join(each.rule for each in lint().findings) == for_claude_code


@pytest.mark.parametrize(("lines", "allowed", "found"), [
    (["tools: Read, Agent(a, b), Task, mcp__shop, mcp__shop__*, mcp__ide__x", "model: opus", "skills: a, b"], None, ""),
    (["tools: [mcp__own__x]", "mcpServers:", "  - own: {command: sh}"], None, ""),
    (["tools: WebFech, Docker, mcp__shpo__pay"], None, "misspelt-tool unknown-tool undeclared-server"),
    (["tools: Bash(git *"], None, "invalid-value"),
    (["tools: {a: b}"], None, "shape"),
    (["allowed-tools: Read"], None, "unknown-key"),
    (["model: ''", "maxTurns: 0", "memory: all"], None, "missing-key invalid-value unknown-value"),
    (["tools: Read, Bash(git *), Task, mcp__shop__pay"], ["Read", "Bash", "Agent", "mcp__shop"], ""),
    (["tools: mcp__shop"], ["mcp__shop__*"], ""),
    (["tools: []"], ["Read"], ""),
    (["tools: Read, Write", "disallowedTools: Write"], ["Read"], ""),
    ([], ["Read"], "tool-not-allowed"),
    (["tools:"], ["Read"], "tool-not-allowed"),
    (["tools: '*'"], ["Read"], "tool-not-allowed"),
    (["tools: Bash"], ["Bash(git *)"], "tool-not-allowed"),
    (["tools: mcp__shop"], ["mcp__shop__look"], "tool-not-allowed"),
    (["tools: Read", "mcpServers: [shop]"], ["Read"], "tool-not-allowed"),
])
def test_sub_agents(lines, allowed, found):
    write(".mcp.json", {"mcpServers": {"shop": {"command": "sh"}}})
    assert rules(AGENT, matter("name: a", "description: b", *lines), allowed_tools=allowed) == found


@pytest.mark.parametrize(("schema", "found"), [
    (OBJECT | {"required": ["id"]}, ""),
    ({"type": "object", "properties": {"required": {"type": "string", "pattern": r"^\p{L}+$"}}}, ""),
    ({"type": "object", "properties": {"n": {"minimum": 0, "exclusiveMinimum": True}}}, ""),
    (OBJECT | {"anyOf": [{"required": ["id"]}]}, ""),
    ({"type": "object", "$defs": {"a/b": OBJECT}, "properties": {"a": {"$ref": "#/$defs/a~1b"}}}, ""),
    ({"type": "object", "properties": {"a": {"$ref": "#/$defs/a"}}}, "invalid-schema"),
    ({"type": "object", "properties": {"a": {"type": "str"}}}, "invalid-schema"),
    (OBJECT | {"required": "id"}, "invalid-schema"),
    (OBJECT | {"$schema": "http://[", "required": "id"}, "invalid-schema"),
    (OBJECT | {"required": ["ID"]}, "undefined-required"),
    ({"type": "object", "properties": {"a": {"items": OBJECT | {"required": ["b"]}}}}, "undefined-required"),
])
def test_schemas_in_each_form_and_in_cassettes(schema, found):
    named = {"name": "pay", "description": "Pays."}
    function = {"type": "function", "function": named | {"parameters": schema}}
    for document in (
        {"result": {"tools": [named | {"inputSchema": schema}]}},
        {"tools": [named | {"input_schema": schema}, {"type": "web_search_20250305", "name": "web_search"}]},
        [function],
        named | {"type": "function", "parameters": schema},
    ):
        assert rules("tools.json", document) == found
    Agent().lists("shop", named | {"inputSchema": schema}).save(Path("listed.cassette"))
    Agent(tools=[function]).model(text="a").model(text="b").save(Path("offered.cassette"))
    for name in ("listed.cassette", "offered.cassette"):
        assert " ".join(each.rule for each in lint([name]).findings) == found


@pytest.mark.parametrize(("tools", "found"), [
    ([{"type": "function", "function": {"name": "now", "description": "a"}}], ""),
    ([{"name": "a.b", "description": "a", "inputSchema": OBJECT}], "unportable-name"),
    ([{"name": "a b", "description": "a", "input_schema": OBJECT}], "invalid-name"),
    ([{"name": "a", "description": "a", "inputSchema": OBJECT}] * 2, "duplicate-name"),
    ([{"name": "a", "description": "a", "inputSchema": {"type": "array"}}], "invalid-schema"),
    ([{"name": "a", "inputSchema": OBJECT}, {"name": "b", "description": "b"}], "description missing-key"),
])
def test_tools(tools, found):
    assert rules("tools.json", tools) == found
# fmt: on


def test_a_listing_that_repeats_a_tool():
    Agent().lists("shop", "pay", "pay").save(Path("cassettes/a.cassette"))
    [finding] = lint().findings
    assert finding.message == "the tool pay is defined 2 times (listed by shop in exchange 0)"


def test_sub_agents_names():
    write(".claude/agents/README.md", "Our agents.")
    write(".claude/agents/b.md", matter("name: a", "description: b"))
    assert rules(AGENT, matter("name: a", "description: b")) == "duplicate-name"
    assert rules(AGENT, matter("name: a:b")) == "missing-key invalid-name"


def test_a_plugins_scripts_are_below_its_root():
    write("plugins/p/run.sh", "", 0o755)
    given = hooks(
        "${CLAUDE_PLUGIN_ROOT}/run.sh", "./in-the-project.sh", "${CLAUDE_PLUGIN_ROOT}/gone.sh"
    )
    assert rules("plugins/p/hooks/hooks.json", given) == "missing-script"


def test_a_file_that_is_not_committed_may_hold_a_credential():
    subprocess.run(["git", "init", "-q"], check=True)
    write(".claude/settings.local.json", {"env": {"GH": TOKEN}})
    servers = {"shop": {"command": "sh", "env": {"GH": TOKEN}}}
    assert rules(".mcp.json", servers) == "secret"
    assert TOKEN[4:12] not in str(lint().findings)
    assert rules(".gitignore", ".mcp.json") == ""


HANDLER = {
    "command": "true",
    "args": ["a"],
    "if": "Bash",
    "timeout": 1,
    "headers": {},
    "shell": "bash",
}
SERVER = {"type": "stdio", "command": "sh", "args": ["a"], "env": {"A": "b"}, "url": "a"}
FRONT = {"name": "a", "tools": ["Read"], "mcpServers": [{"a": {}}], "maxTurns": 1, "effort": "low"}


@pytest.mark.parametrize(
    ("path", "document"),
    [
        (SETTINGS, hooks(HANDLER, matcher="Bash") | {"env": {}}),
        (".mcp.json", {"mcpServers": {"a": SERVER}}),
        (
            "tools.json",
            [
                {
                    "type": "function",
                    "function": {"name": "a", "parameters": OBJECT | {"required": ["id"]}},
                }
            ],
        ),
        (AGENT, FRONT),
        ("SKILL.md", {"name": "a", "description": "b", "allowed-tools": ["Read"]}),
    ],
)
def test_any_value_of_the_wrong_type_is_a_finding_at_worst(path, document):
    for odd in with_one_value_replaced(document):
        write(path, matter(json.dumps(odd)) if path.endswith(".md") else json.dumps(odd))
        linted = lint([path], allowed_tools=["Read"] if path == AGENT else None)
        assert not linted.failures
        assert all(each.line for each in linted.findings)
