"""What Claude Code calls tools."""

import re

# With those of earlier versions, which settings still name.
BUILT_IN = frozenset(
    re.findall(
        r"\w+",
        """Agent Artifact AskUserQuestion Bash CronCreate CronDelete CronList Edit EndConversation
        EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree Glob Grep ListAgents
        ListMcpResourcesTool LSP Monitor NotebookEdit PowerShell PushNotification Read
        ReadMcpResourceTool RemoteTrigger ReportFindings ScheduleWakeup SendMessage SendUserFile
        ShareOnboardingGuide Skill TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate
        TodoWrite ToolSearch WaitForMcpServers WebFetch WebSearch Workflow Write
        BashOutput KillBash KillShell LS MultiEdit NotebookRead SlashCommand Task TeamCreate
        TeamDelete TodoRead""",
    )
)
_RENAMED = ("Task", "Agent")
_RULE = re.compile(r"([\w*.:-]+)(?:\((.*)\))?", re.DOTALL)


def spellings(tool: str) -> tuple[str, ...]:
    return _RENAMED if tool in _RENAMED else (tool,)


def in_a_name(text: str) -> str:
    """A server's or a tool's name as it stands in `mcp__SERVER__TOOL`."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)


def parse_rule(rule: str) -> tuple[str, str | None] | None:
    """The tool of a permission rule such as `Bash(git *)`, and what is in its brackets."""
    found = _RULE.fullmatch(rule.strip())
    return (found[1], found[2]) if found else None


def covers(named: str, tool: str) -> bool:
    """Whether a rule's tool, which may be a glob or a whole server, takes in this one."""
    if named.startswith("mcp__") and tool.startswith(f"{named}__") and named.count("__") == 1:
        return True
    return any(fits_glob(named, each) for each in spellings(tool))


def fits_glob(glob: str, text: str) -> bool:
    """Only `*` is special."""
    first, *rest = map(re.escape, glob.split("*"))
    # Each middle part is taken at its first place, so that long recorded text cannot stall it.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return bool(re.fullmatch(first + middle + (f".*{rest[-1]}" if rest else ""), text, re.DOTALL))
