"""Records and replays inside the agent's own process, for `use_cassette`, pytest and Robot.

A *block* is the code that one cassette covers: a `with` block, or a test. Its *mode* says whether
it records. `options` reads what the user asked for, and `inprocess_run` opens a session of the
engine. While that is open, `interception` sends the process's traffic to listeners on another
thread: by variables, by patching HTTP libraries (`clients`), and by stopping what goes around both
(`socket_blocker`). Tests look at the result through a `Run`.
"""
