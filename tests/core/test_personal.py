"""Personal data is found, and replaced by valid stand-ins in every spelling."""

import json
import re

import phonenumbers
import pytest
from stdnum import iban, luhn

from playhead_core.errors import PlayheadError
from playhead_core.personal import PersonalValues, learn, replaced
from playhead_core.streams import framing
from playhead_core.streams.deltas import joined_texts
from playhead_core.streams.editing import edit_text
from tests.core import test_text_form as streams


def scrubbed(text, *named, **options):
    values = PersonalValues(named, **options)
    values.learn(text)
    after = edit_text(text, values.edits)
    assert not PersonalValues(named, **options).learn(after)
    return after


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ada.L+x@Mail.co.uk, ada.l+x@mail.co.uk.", "person1@example.com, person1@example.com."),
        ("'o'neil@mail.ie' <josé@correo.es>", "'person1@example.com' <person2@example.com>"),
        ("?q=to+ada%2Bx%40mail.com&r=ada%252Bx%2540mail.com", None),
        (r'"{\"a\":\"Hi\\nada\\u0040mail.com\"}"', r'"{\"a\":\"Hi\\nperson1\\u0040example.com\"}"'),
        ("请联系ada@mail.com谢谢", "请联系person1@example.com谢谢"),
        ("person1@example.com ada@mail.com", "person1@example.com person2@example.com"),
        ("(415) 867-5309, +14158675309, 4158675309", "(208) 555-0101, +12085550101, 2085550101"),
        ("415.867.5309x12 ?to=%2B1+415+867+5309", "208.555.0101x12 ?to=%2B1+208+555+0101"),
        ("415-867-5309 415-867-5310", "208-555-0101 208-555-0102"),
        ("+44 (0)20 8366 1177 or 020 8366 1177", "+44 (0)11 3496 0001 or 011 3496 0001"),
        ("phone 9845012345 or +919845012345", "phone 2085550101 or +912085550101"),
        ("Pay it to account 31926819.", "Pay it to account 99999001."),
        ('{"homePhone": 4158675309}', '{"homePhone": 2085550101}'),
        ("call me on 07911 123457", "call me on 09999 999001"),
        ("4539 1488 0343 6467 12/29, ending in 6467", "4000 0000 0900 0011 12/29, ending in 0011"),
        ("4539148803436467 4539-1488-0343-6467", "4000000009000011 4000-0000-0900-0011"),
        ("Refund 25 4539 1488 0343 6467", "Refund 25 4000 0000 0900 0011"),
        ('"+447700900123" +81-90-1234-5678', '"+441134960001" +81-99-9999-9001'),
        ("+49 (0)69 / 12345678", "+49 (0)69 / 90009001"),
        ("account number is 12345678; ref 1234-5678", "account number is 99999001; ref 9999-9001"),
    ],
)
def test_each_spelling_gets_the_same_stand_in(text, expected):
    assert scrubbed(text) == (expected or "?q=to+person1%40example.com&r=person1%2540example.com")


@pytest.mark.parametrize(
    "text",
    [
        '{"created": 1767139200, "total_tokens": 4158675309, "order_id": "4539148803436467"}',
        "2026-12-31 10:15:00 +0100, 31.12.2026, v120.0.6099.109, 192.168.100.200, 1 234 567 890",
        "0.4539148803436467 and 4539148803436467.5 and x4539148803436467 and n+14158675309",
        '{"tool_call_id": "call_39096608", "run": "run-415-867-5309"}',
        "TelephoneNumber 2.16.840.1.113730.3.1.10, tel 2.16.840.1.113730.3.1.32",
        "git@github.com:a/b logo@2x.png react@18.2.0 postgres://app:pw@db.internal.net/x",
        "123e4567-e89b-12d3-a456-426614174000, ISBN 978-0-306-40615-7, call 1-800-356-9377",
    ],
)
def test_ordinary_data_is_kept(text):
    assert scrubbed(text) == text


@pytest.mark.parametrize(
    "number",
    [
        *("DE89 3704 0044 0532 0130 00", "GB29NWBK60161331926819", "BE32 1234 5678 9002"),
        *("NO9386011117947", "ES9121000418450200051332", "fr1420041010050500013m02606"),
        *("MT84MALT011000012345MTLCAST001S", "BR1800360305000010009795493C1"),
    ],
)
def test_an_ibans_stand_in_is_valid_and_of_its_shape(number):
    after = scrubbed(f"to {number} today").removeprefix("to ").removesuffix(" today")
    assert iban.is_valid(after)
    assert after[:2] == number[:2]
    assert after[4:12] != number[4:12]
    assert re.sub(r"\d", "0", after).count("0") == re.sub(r"\d", "0", number).count("0")


def test_where_no_range_is_kept_for_fiction_a_phone_becomes_nobodys():
    regions = sorted(phonenumbers.SUPPORTED_REGIONS)
    examples = (phonenumbers.example_number_for_type(each, 1) for each in regions)
    phones = [each for each in examples if each and each.country_code not in (1, 33, 44, 49, 61)]
    before = {it.national_number: phonenumbers.format_number(it, 0) for it in phones}.values()
    after = scrubbed(text := ", ".join(f"phone {each}" for each in before))
    assert len(after) == len(text)
    assert scrubbed(after) == after
    numbers = [phonenumbers.parse(each.removeprefix("phone ")) for each in after.split(", ")]
    assert [each for each in numbers if phonenumbers.is_valid_number(each)] == []


def test_phones_and_cards_get_valid_stand_ins_that_do_not_collide():
    phones = [f"+1415867{at:04}" for at in range(300)]
    phones += ["+33612345999", "+4915112340000", "+61412000111"]
    after = scrubbed(", ".join(phones)).split(", ")
    assert len(set(after) - set(phones)) == len(phones)
    assert all(phonenumbers.is_valid_number(phonenumbers.parse(each)) for each in after)
    cards = ["378282246310005", "5425233430109903", "2223000048410010", "6011000991300009"]
    after = scrubbed(", ".join(cards)).split(", ")
    assert not set(after) & set(cards)
    assert [(it[:2], len(it), luhn.is_valid(it)) for it in after] == [
        (it[:2], len(it), True) for it in cards
    ]


def test_a_stand_in_does_not_depend_on_the_value():
    one = scrubbed("ada@mail.com +14158675309 4539148803436467 Maria", "Maria")
    assert one == scrubbed("bo@web.de +12126647665 4916338506082832 Chloe", "Chloe")


def test_named_values_keep_their_case_and_spare_ordinary_words():
    text = r"Will Müller, WILL, will_m%C3%BCller, Will M\u00fcller will see Willow about AB-1234"
    after = scrubbed(text, "Will Müller", "Will", "ab-1234")
    first, last = re.match(r"([A-Z][a-z]{3}) ([A-Z][a-z]{5}),", after).groups()
    spellings = f"{first} {last}, {first.upper()}, {first.lower()}_{last.lower()}, {first} {last}"
    assert re.fullmatch(spellings + r" will see Willow about [A-Z]{2}-\d{4}", after)


def test_options_keep_a_value_and_add_a_region():
    text = "020 8366 1177, (415) 867-5309, a@shop.com"
    after = scrubbed(text, kept=["+1 415 867 5309", "A@shop.com"], regions=["gb"])
    assert after == "011 3496 0001, (415) 867-5309, a@shop.com"
    with pytest.raises(PlayheadError, match="no region UK"):
        PersonalValues(regions=["uk"])


@streams.each_stream
def test_a_value_is_replaced_across_the_deltas_of_a_stream(stream, monkeypatch):
    monkeypatch.setattr(streams, "ANSWER", "Mail ada@mail.com or ring (415) 867-5309.")
    monkeypatch.setattr(streams, "ARGUMENTS", '{"card":4539148803436467}')
    cassette, values = streams.cassette_of(stream(1)), PersonalValues()
    assert sorted(each.kind for each in learn(cassette, values)) == [
        *("card number", "email address", "phone number")
    ]
    reply = replaced(cassette, values).exchanges[0].reply
    said = "".join(joined_texts(framing.events(reply)).values()) + reply.decode(errors="replace")
    assert "Mail person1@example.com or ring (208) 555-0101." in said
    assert "4000000009000011" in said
    assert not re.search("mail.com|5309|6467", said)


def test_every_part_of_a_run_is_reached_and_the_companys_own_address_is_kept():
    rows = [{"email": "ada@mail.com", "phone": 4158675309}, {"email": "bo@web.de"}]
    body = {"system": "Refer to support@shop.com", "by": {"ada@mail.com": ["4158675309"]}}
    reply = json.dumps(rows).encode()
    cassette = streams.cassette_of([reply[:15], reply[15:]], body=body, channel="http")
    cassette.header.command = ["agent", "for ada@mail.com"]
    cassette.exchanges[0].request.url += "?to=ada%40mail.com"
    cassette.exchanges[0].request.headers.append(("from", "bo@web.de"))
    learn(cassette, values := PersonalValues())
    after = replaced(cassette, values)
    assert not re.search(r"mail\.com|web\.de|5309", repr(after))
    assert after.exchanges[0].request.body == {
        "system": "Refer to support@shop.com",
        "by": {"person1@example.com": ["2085550101"]},
    }
    assert json.loads(after.exchanges[0].reply) == [
        {"email": "person1@example.com", "phone": 2085550101},
        {"email": "person2@example.com"},
    ]
