"""`demo`."""


def demo() -> None:
    """Record, replay, query and diff a small agent, with no key.

    Writes its files to a new folder, playhead-demo/.
    """
    from playhead.demo.tour import run_tour

    run_tour()
