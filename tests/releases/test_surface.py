"""A program written against a release keeps working in every later one."""

from tests.releases.surface import current, released


def test_no_released_name_is_gone_and_each_new_one_is_meant():
    now = current()
    assert sorted(released() - now) == []
    assert sorted(now - released()) == [], (
        "to keep these for good: python -m tests.releases.surface"
    )
