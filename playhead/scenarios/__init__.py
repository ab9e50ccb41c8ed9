"""Scenarios: from a project's files to cases, and from each case to a cassette with verdicts.

`project` reads the files, `runner` hands each `Case` to a `worker` process, and there `trial` runs
the agent in a `workspace` and decides its checks.
"""
