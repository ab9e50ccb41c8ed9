"""A new channel needs its row in the table, and inherits nothing by accident."""

import re
from typing import get_args

from playhead_core.channels import CHANNELS, Channel, Traits
from tests.support.project import ROOT


def test_each_channel_decides_each_trait():
    assert set(CHANNELS) == set(get_args(Channel.__value__))
    assert not Traits._field_defaults


def test_no_code_compares_a_channels_name():
    packages = ("core", "recorder", "replayer", "analysis", "playhead")
    sources = [path for each in packages for path in (ROOT / each).rglob("*.py")]
    comparison = re.compile(r'channel (?:[=!]= "|(?:not )?in \(")')
    assert sources
    assert [path for path in sources if comparison.search(path.read_text())] == []
