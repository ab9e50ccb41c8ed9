import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playhead.project.file_names import plain_name
from playhead.scenarios.case import file_name_of

ALIKE = [
    *("a/b", "a_b", "a-b", "a--b", "a.b", "a b", "A_b", "a_B", "a-b.", "-a-b", ".a-b"),
    *("", ".", "..", "../..", "\0", "\ud800", "☕", "é", "e\u0301", "É", "日本", "中国"),
    *("strasse", "straße", "nul", "NUL", "x" * 300 + "1", "x" * 300 + "2", "日" * 90, "日" * 91),
]


def as_a_disk_sees(name):
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


@pytest.mark.parametrize(
    "name", ["test_refund", "refund-late", "gpt-4.1", "2", "café", "返金", "वापसी", "x" * 100]
)
def test_an_ordinary_name_stays_as_it_is(name):
    assert plain_name(name) == name


@pytest.mark.parametrize(
    ("name", "released"),
    [
        ("TestShop::test_refund[EU/€5]", "testshop-test_refund-eu-5-f8c6f648f7"),
        ("openai/gpt-4.1", "openai-gpt-4-1-c8893463e7"),
        ("Возврат денег", "возврат-денег-7144e452a2"),
        ("refund:_10%_late", "refund-10-late-6c1014d36c"),
        ("aux.v2", "aux-v2-ada28d45d1"),
        ("☕", "cf1f91e674"),
        ("日" * 34, "日" * 29 + "-0de8861870"),
    ],
)
def test_no_release_moves_a_users_file(name, released):
    assert plain_name(name) == released


@pytest.mark.parametrize("capital", ["\ua7aa", "\ua7cb"])
def test_a_name_does_not_depend_on_which_capitals_python_knows(capital):
    """Unicode 6.1 and 16 added them to small letters that are older."""
    assert plain_name(f"a{capital}b").startswith("a-b-")


def test_names_that_are_alike_get_different_files():
    assert len({as_a_disk_sees(plain_name(name)) for name in ALIKE}) == len(ALIKE)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(max_size=120) | st.sampled_from(ALIKE))
def test_any_name_is_fit_for_a_file(name):
    plain = plain_name(name)
    assert 0 < len(plain.encode()) <= 100
    assert not set(plain) & set(' <>:"/\\|?*[]\0')
    assert not {plain[0], plain[-1]} & {".", "-"}
    assert "--" not in plain


def test_the_parts_of_a_cases_name_stay_apart_and_fit():
    assert (
        str(file_name_of("shop/refund", "bot", "gpt-4.1", 2))
        == "shop/refund/bot--gpt-4.1--2.cassette"
    )
    assert file_name_of("a", "bot--m") != file_name_of("a", "bot", "m")
    longest = file_name_of("a", "日" * 99, "日" * 99, 10_000).name
    assert len(f"{longest}.partial".encode()) <= 255
