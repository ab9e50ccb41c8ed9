"""What the command line says to someone who does not know it yet."""

import pytest


def test_the_list_of_commands_fits_a_narrow_terminal(project):
    listing = project.run("--help", env={"COLUMNS": "80"}).stdout.partition("Commands:")[2]
    assert "record" in listing
    assert "..." not in listing


@pytest.mark.parametrize("command", ["record", "replay", "doctor", "verify"])
def test_a_cassettes_name_is_not_taken_from_after_the_dashes(project, command):
    result = project.run(command, "--volatile", "x", "--", "env", "touch", "ran", code=2)
    assert "Give the cassette's name before --." in result.stderr
    assert not (project / "ran").exists()


def test_an_option_of_the_agents_needs_the_dashes(project):
    result = project.run("record", "run", "python", "-m", "agent", code=2)
    assert "No such option: -m. If it belongs to the command, put -- before that." in result.stderr


def test_a_misspelt_option_keeps_its_suggestion(project):
    assert "--script" in project.run("record", "run", "--scirpt", "x", "true", code=2).stderr
