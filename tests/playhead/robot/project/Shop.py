"""A user's own keywords, which run in Robot's process."""

import psutil
from kit import ask


def ask_the_model(prompt, model="scripted"):
    return ask(prompt, model=model)


def count_child_processes():
    return sum(each.cmdline()[-1:] != ["engine"] for each in psutil.Process().children())
