import pytest
from typer.testing import CliRunner

from playhead_core.cassette import save
from playhead_core.errors import PlayheadError
from tests.playhead.engine.test_official_sdks import BANKING, mcp_agent
from tests.replayer.offline import chat, recording, tool
from tests.support.cli import app
from tests.support.mcp_servers import BANK, bank_over_http


def test_a_live_server_is_held_to_its_recorded_results_and_schemas(project):
    calls = [("close_account", {}), *BANKING]
    with bank_over_http("--close") as url:
        project.record(mcp_agent((url, "auto", calls)))
        # The account is as the recording left it, with 80 in it.
        read_only = project.run("verify", "run", "--url", url, code=3).stdout
    assert read_only.startswith("bank: 3 requests checked, 0 changed, 2 skipped\n")
    assert "tools/call refund, seq 5: not marked read-only; --tool refund calls it" in read_only
    assert "perhaps only because an earlier call was skipped" in read_only

    fresh = project.run("verify", "run", "--all-tools", "--", *BANK, "--close")
    assert fresh.stdout == "bank: 5 requests checked, 0 changed, 0 skipped\n"

    changed = project.run(
        "verify", "run", "--tool", "refund,close_account", "--", *BANK, "--poorer", code=1
    )
    assert "[breaks callers: the tool is gone]" in changed.stdout
    assert "results: result.structuredContent.result: 100 → 70" in changed.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["bank.cassette"], "give either --url, or the server's command"),
        (["chat.cassette", "--", "true"], "has no MCP traffic"),
        (
            ["bank.cassette", "--server", "shop", "--", "true"],
            "no server named shop: .* one of bank",
        ),
        (["bank.cassette", "--tool", "wipe", "--", "true"], "no call of wipe on bank"),
        (["bank.cassette", "--", "no-such-server"], "command not found"),
        (["bank.cassette", "--", "true"], "cannot speak MCP with true"),
    ],
)
def test_what_cannot_be_verified_is_one_line(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    save(recording(tool("balance")), tmp_path / "bank.cassette")
    save(recording(chat("a")), tmp_path / "chat.cassette")
    with pytest.raises(PlayheadError, match=cause):
        CliRunner().invoke(app, ["verify", *arguments], catch_exceptions=False)
