"""Everyday tasks of Claude Code, whose tools print what varies from one run to the next."""

import json
from collections.abc import Sequence

from interop.case import Case
from interop.cases import bug_fix
from interop.cases.bug_fix import COMMIT, EDIT_CART, READ_CART, SHOW, TEST, bash, dearer_postage
from interop.cases.clone_trial import Call, CloneTrial, Regression, following
from interop.model_apis import Asked
from playhead_core import profiles
from playhead_replayer.scripted import Turn

READS = bug_fix.READS | {
    "scratch": r"(?m)^(/\S+/tmp\.\w{10})$",
    "output": r"(/\S+/tasks/\w+\.output)",
    "spilled": r"(/\S+/tool-results/\w+\.txt)",
}
ERRAND = "Find out what a teapot costs"
ERRAND_CALLS = [("Read", {"file_path": "$project/shop/prices.py"})]

_FIX = [READ_CART, EDIT_CART]
_TODO = {"subject": "Price the teapot", "description": ERRAND}
_DELEGATION = {"description": "Price the teapot", "prompt": ERRAND, "run_in_background": False}
_SERVE = (
    "python -m http.server 8123 --directory public >/dev/null 2>&1 & "
    "until curl -sf http://localhost:8123/ >/dev/null; do sleep 0.2; done; "
    "curl -si http://localhost:8123/; kill $!"
)
_NEW_FILE = Regression("shop/coupons.py", "", "def total_off(): ...\n", ["Bash", "coupons.py"])
_NEW_FILE_AT_TOP = Regression("notes.txt", "", "Order more cups.\n", ["Bash", "notes.txt"])
_LONGER_README = Regression("README.md", "# Shop", "# The teapot shop", ["Bash", "README.md"])


def _dearer_teapot(tool: str) -> Regression:
    return Regression("shop/prices.py", '"teapot": 30', '"teapot": 3175', [tool, "3175"])


def _task(
    name: str,
    prompt: str,
    calls: Sequence[Call],
    sees: Sequence[str],
    regression: Regression,
    amends: bool = False,
    model: str | None = None,
) -> Case:
    def script(asked: Asked) -> Turn:
        is_sub_agent = ERRAND in json.dumps(asked.body["messages"][0])
        return following(ERRAND_CALLS if is_sub_agent else calls, READS)(asked)

    command = bug_fix.claude(prompt, model)
    trial = CloneTrial(bug_fix.SHOP, command, "ANTHROPIC_API_KEY", script, sees, regression, amends)
    package = profiles.profile("claude").package
    needs = ["pytest", "claude-code", "libfaketime"]
    return Case(f"claude-{name}", f'Claude Code, "{prompt}"', package, needs, "proxy", trial)


CASES = [
    _task(
        "edit",
        "Fix the total and note it in a changelog",
        [
            *_FIX,
            (
                "Write",
                {"file_path": "$project/CHANGES.md", "content": "Totals count quantities.\n"},
            ),
        ],
        ["class Cart", "has been updated", "created successfully"],
        Regression("shop/cart.py", "quantity=1", "quantity=144", ["Read", "144"]),
    ),
    _task(
        "git-diff",
        "Fix the total and show the log and the diff",
        [*_FIX, *map(bash, ["git log --oneline -5", "git diff", "git status"])],
        ["Start the project", "diff --git", "modified:"],
        _dearer_teapot("Bash")._replace(says=["Bash", "git diff", "prices.py"]),
        amends=True,
    ),
    _task(
        "mktemp",
        "Save the date, the packages and the prices in a temp file",
        [
            *map(bash, ["mktemp", "date", "pip list"]),
            bash("cp shop/prices.py $scratch && cat $scratch"),
        ],
        ["pluggy", "PRICES"],
        _dearer_teapot("Bash"),
    ),
    _task(
        "sub-agent",
        "Plan, and have a sub-agent price the teapot",
        [
            ("TaskCreate", _TODO),
            ("Agent", _DELEGATION | {"subagent_type": "general-purpose"}),
            ("TaskUpdate", {"taskId": "1", "status": "completed"}),
        ],
        ["Updated task #1", "PRICES", "agentId"],
        _dearer_teapot("Read"),
        # The newest models are offered no todo list.
        model="claude-sonnet-4-5",
    ),
    _task(
        "pytest",
        "Make the tests pass",
        [bash(TEST), *_FIX, bash(TEST)],
        ["1 failed, 3 passed", "4 passed"],
        dearer_postage("Bash"),
    ),
    _task(
        "pytest-tail",
        "Fix the total and sum up the tests",
        [*_FIX, bash(f"{TEST} -q | tail -3")],
        ["4 passed"],
        dearer_postage("Bash"),
    ),
    _task(
        "npm-test",
        "Run the web tests",
        [bash("npm test")],
        ["pass 2"],
        Regression("web/money.mjs", "toFixed(2)", "toFixed(1)", ["Bash", "fail"]),
    ),
    _task("ls-la", "List the project in full", [bash("ls -la")], ["README.md"], _LONGER_README),
    _task(
        "ls-la-folder", "List the package in full", [bash("ls -la shop")], ["cart.py"], _NEW_FILE
    ),
    _task("ls-a", "List the hidden files too", [bash("ls -a")], [".gitignore"], _NEW_FILE_AT_TOP),
    _task("ls-r", "List every folder", [bash("ls -R")], ["./shop:"], _NEW_FILE),
    _task("find-all", "Find every file", [bash("find .")], ["./.git/HEAD"], _NEW_FILE),
    _task(
        "find-no-git",
        "Find every file outside .git",
        [bash("find . -type f -not -path './.git/*'")],
        ["./shop/cart.py"],
        _NEW_FILE,
    ),
    _task(
        "git-status",
        "Say whether anything is uncommitted",
        [bash("git status"), bash("git status --short")],
        ["On branch main"],
        _NEW_FILE,
    ),
    _task("find", "Find the Python files", [bash("find . -name '*.py'")], ["cart.py"], _NEW_FILE),
    _task("grep", "Search for totals", [bash("grep -rn total .")], ["receipt.py:5:"], _NEW_FILE),
    _task(
        "glob-tool",
        "Glob the Python files",
        [("Glob", {"pattern": "**/*.py"})],
        ["shop/cart.py"],
        _NEW_FILE._replace(says=["Glob", "coupons.py"]),
    ),
    _task(
        "grep-tool",
        "Grep for totals",
        [
            ("Grep", {"pattern": "total"}),
            ("Grep", {"pattern": "total", "output_mode": "content", "-n": True}),
        ],
        ["Found 4 files", "receipt.py:5:"],
        _NEW_FILE._replace(says=["Grep", "coupons.py"]),
    ),
    _task(
        "traceback",
        "Try adding no cups",
        [bash("""python -c 'from shop.cart import Cart; Cart().add("cup", 0)'""")],
        ["Cart object at 0x"],
        Regression("shop/cart.py", "ValueError", "LookupError", ["Bash", "LookupError"]),
    ),
    _task(
        "commit-log",
        "Fix the total, commit and show the log",
        [*_FIX, bash(COMMIT), bash("git log -2")],
        ["1 file changed", "Open the shop"],
        _dearer_teapot("Bash")._replace(says=["Bash", "files"]),
        amends=True,
    ),
    _task(
        "commit-show",
        "Fix the total, commit and show the commit",
        [*_FIX, bash(COMMIT), bash(SHOW)],
        ["1 file changed", "diff --git"],
        _dearer_teapot("Bash")._replace(says=["Bash", "files"]),
    ),
    _task(
        "commit-all",
        "Fix the total and commit everything",
        [*_FIX, bash("git add -A && git commit -m 'Count quantities in the total'")],
        ["[main "],
        _NEW_FILE,
    ),
    _task(
        "curl",
        "Check the front page",
        [bash(_SERVE)],
        ["200 OK", "Teapots are in stock"],
        Regression("public/index.html", "in stock", "sold out", ["Bash", "sold"]),
    ),
    _task(
        "background",
        "Run the tests in the background",
        [
            *_FIX,
            bash(f"sleep 3; {TEST} -q | tail -3", run_in_background=True),
            bash("until grep -q passed $output; do sleep 1; done; sleep 2"),
            ("Read", {"file_path": "$output"}),
        ],
        ["/tasks/", "4 passed"],
        dearer_postage("Read"),
    ),
    _task(
        "long-output",
        "Count to 20000 and then show the prices",
        [bash("seq 20000; cat shop/prices.py"), bash("tail -n 6 $spilled")],
        ["/tool-results/", "PRICES"],
        _dearer_teapot("Bash"),
    ),
]
