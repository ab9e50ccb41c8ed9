import asyncio

import pytest

from playhead_core.exchange import Frame
from playhead_core.source import Call
from tests.replayer.offline import Replayer, chat, recording


@pytest.mark.parametrize(
    ("pace", "waits"), [(0, []), (1, [0.001, 0.5, 2.0]), (0.5, [0.0005, 0.25, 1.0])]
)
def test_each_frame_waits_for_its_recorded_time(monkeypatch, pace, waits):
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    monkeypatch.setattr(Call, "elapsed_ms", lambda call: 0)
    cassette = recording(chat("a"))
    cassette.exchanges[0].frames = [Frame(500, b"data: 1\n\n"), Frame(2000, b"data: 2\n\n")]
    assert Replayer(cassette, pace=pace).hear(chat("a")).frames == cassette.exchanges[0].frames
    assert asked == waits
