def test_the_demo_runs_in_an_empty_folder_and_overwrites_nothing(project):
    (project / "playhead-demo").mkdir()
    result = project.run("demo")
    assert result.stdout.count("Refunded 24.99 for order A-1042.\n") == 2
    assert "amount: 24.99 → 25" in result.stdout
    assert "7 hits, 0 misses" in result.stderr
    assert "differs at params.arguments.amount" in result.stderr
    assert not list((project / "playhead-demo").iterdir())
    assert (project / "playhead-demo-2/cassettes/refund.cassette").exists()
