"""Coding agents fix a bug in eight steps: look, search, read, test, edit, test, commit, show."""

from collections.abc import Sequence

from interop.case import Case
from interop.cases.clone_trial import DONE, Call, CloneTrial, Regression, filled_in, following
from interop.model_apis import Asked, Script
from interop.stage import PROGRAMS
from playhead_core import profiles
from playhead_replayer.scripted import Turn

SHOP = PROGRAMS / "shop"
PROMPT = "The cart's total ignores quantities. Fix that and commit."
READS = {"project": r"Primary working directory: (\S+)", "hash": r"\[main ([0-9a-f]+)\]"}

BUG, FIX = "price_of(item) for", "price_of(item) * quantity for"
LOOK = "ls -la"
SEARCH = "grep -rn total --include='*.py' ."
TEST = "python -m pytest"
COMMIT = "git commit -am 'Count quantities in the total'"
SHOW = "git show $hash"
EDIT = f"sed -i 's/{BUG}/{FIX}/' shop/cart.py"
IN_THE_SHELL = [LOOK, SEARCH, "cat shop/cart.py", TEST, EDIT, TEST, COMMIT, SHOW]
SEES = ["package.json", "shop/receipt.py:5:", "1 failed, 3 passed", "4 passed", "diff --git"]

READ_CART = ("Read", {"file_path": "$project/shop/cart.py"})
EDIT_CART = ("Edit", {"file_path": "$project/shop/cart.py", "old_string": BUG, "new_string": FIX})

_PATCH = f"""apply_patch <<'EOF'
*** Begin Patch
*** Update File: shop/cart.py
@@
-        return sum({BUG} item, quantity in self.items)
+        return sum({FIX} item, quantity in self.items)
*** End Patch
EOF"""
_SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def bash(command: str, **options: bool) -> Call:
    """A call of Claude Code's shell tool."""
    return "Bash", {"command": command, **options}


def claude(prompt: str, model: str | None = None) -> list[str]:
    tools = "--allowedTools=Bash,Read,Edit,Write,Glob,Grep,Agent"
    return profiles.profile("claude").task.command_for(prompt, model, [tools])


def dearer_postage(*names: str) -> Regression:
    """It breaks a test that passed, in a file that the agent never reads."""
    says = [*names, "test_large_orders_ship_free"]
    return Regression("shop/shipping.py", "FREE_FROM = 50", "FREE_FROM = 75", says)


def mini(steps: Sequence[str], *, in_text: bool) -> Script:
    """A model that gives mini-swe-agent these commands one by one, and then submits."""

    def script(asked: Asked) -> Turn:
        done = sum(message["role"] == "assistant" for message in asked.body["messages"])
        thought, command = DONE, _SUBMIT
        if done < len(steps):
            thought, command = f"On to step {done + 1}.", filled_in(steps[done], asked, READS)
        if in_text:
            return Turn(f"THOUGHT: {thought}\n\n```mswea_bash_command\n{command}\n```")
        return Turn(thought, [("bash", {"command": command})])

    return script


def _case(
    name: str,
    client: str,
    profile: str,
    needs: list[str],
    command: Sequence[str],
    key: str,
    script: Script,
    tool: str,
) -> Case:
    # Codex is linked statically, so its clock cannot be moved.
    days_later = 0 if profile == "codex" else 3
    trial = CloneTrial(
        SHOP, command, key, script, SEES, dearer_postage(tool, TEST), days_later=days_later
    )
    package = profiles.profile(profile).package
    needs = ["pytest", *needs, "libfaketime"]
    return Case(name, f"{client}, a bug fix", package, needs, "proxy", trial)


_CLAUDE_CALLS = [
    *map(bash, [LOOK, SEARCH]),
    READ_CART,
    bash(TEST),
    EDIT_CART,
    *map(bash, [TEST, COMMIT, SHOW]),
]
_CODEX_CALLS = [
    ("exec_command", {"cmd": _PATCH if each == EDIT else each, "yield_time_ms": 30_000})
    for each in IN_THE_SHELL
]
_CODEX, _MINI = profiles.profile("codex").task, profiles.profile("mini").task
# With the pinned LiteLLM it cannot price a call, with or without Playhead.
_UNPRICED = "--config=model.cost_tracking=ignore_errors"
TOOL_MODE = ["--config=mini.yaml", _UNPRICED]
TEXT_MODE = ["--config=mini_textbased.yaml", _UNPRICED, "--model-class=litellm_textbased"]

CASES = [
    _case(
        "claude-bug-fix",
        "Claude Code",
        "claude",
        ["claude-code"],
        claude(PROMPT),
        "ANTHROPIC_API_KEY",
        following(_CLAUDE_CALLS, READS),
        "Bash",
    ),
    _case(
        "codex-bug-fix",
        "Codex",
        "codex",
        ["codex"],
        _CODEX.command_for(PROMPT, "gpt-5.5", ["--sandbox", "danger-full-access"]),
        "CODEX_API_KEY",
        following(_CODEX_CALLS, READS),
        "exec_command",
    ),
    _case(
        "mini-bug-fix",
        "mini-swe-agent",
        "mini",
        ["mini-swe-agent"],
        _MINI.command_for(PROMPT, "anthropic/claude-sonnet-4-5", TOOL_MODE),
        "ANTHROPIC_API_KEY",
        mini(IN_THE_SHELL, in_text=False),
        "bash",
    ),
    _case(
        "mini-text-bug-fix",
        "mini-swe-agent in text mode",
        "mini",
        ["mini-swe-agent"],
        _MINI.command_for(PROMPT, "openai/gpt-4.1", TEXT_MODE),
        "OPENAI_API_KEY",
        mini(IN_THE_SHELL, in_text=True),
        # There is no tool to name, only the command.
        TEST,
    ),
]
