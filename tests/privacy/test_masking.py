import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askless.privacy.masking import mask_texts

seeded = settings(derandomize=True, deadline=None, max_examples=40)

# The IBAN registry's examples.
IBANS = [
    "DE89370400440532013000",
    "NO9386011117947",
    "GB29NWBK60161331926819",
    "NL91ABNA0417164300",
    "FR1420041010050500013M02606",
    "IT60X0542811101000000123456",
    "LI21088100002324013AA",
    "MT84MALT011000012345MTLCAST001S",
    "RO49AAAA1B31007593840000",
    "QA58DOHB00001234567890ABCDEFG",
    "KZ86125KZT5004100100",
]
GAPS = st.sampled_from(["", " ", "-", "  ", ".", "/", "\u00a0", "\u2013", " - ", "\u200b", "\n"])
WORDS = st.sampled_from(["", "Miete", "IBAN", "ref:", "Zahlung an ", " thanks", "口座"])
ZEROS = st.sampled_from([ord(zero) for zero in "0٠۰०๐０𝟎"])


def masked(text):
    return mask_texts([text])[0]


def each(strategy):
    """A pattern is compiled for each call, so each example is a batch."""
    return st.lists(strategy, min_size=1, max_size=15)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Miete DE89 3704 0044 0532 0130 00 März", "Miete [IBAN] März"),
        ("Mietede89370400440532013000März", "Mietede[NUMBER]März"),
        ("TO GB29NWBK601 613319 26819 RENT", "TO [IBAN] RENT"),
        ("TO FR 14 2004 1010 0505 0001 3M02 606 RENT", "TO [IBAN] RENT"),
        ("TO GB29 NWBK 6016 1331", "TO [IBAN]"),
        ("TO GB29 NWBK 6016 RENT", "TO [IBAN] RENT"),
        ("to nl91abna04", "to [IBAN]"),
        ("TO GB29 NWBK", "TO [IBAN]"),
        ("TO IT60 X054 2811 RENT", "TO [IBAN] RENT"),
        ("TO RO49 AAAA 1B31 00", "TO [IBAN]"),
        ("Miete DE89 3704 März", "Miete [IBAN] März"),
        ("VISA4111-1111-1111-1111SHOP", "VISA[NUMBER]SHOP"),
        ("4111#1111#1111#1111", "[NUMBER]"),
        ("CARD 4111 XXXX XXXX 1234 SHOP", "CARD [NUMBER] SHOP"),
        ("CARD ****1234", "CARD [NUMBER]"),
        ("Tel +49 (0)30 / 123 456-78.", "Tel [NUMBER]."),
        ("CALL (416) 555-0199 NOW", "CALL [NUMBER] NOW"),
        ("555 0199", "[NUMBER]"),
        ("Kunde 123456", "Kunde [NUMBER]"),
        ("電話〇三一二三四五六七八", "電話[NUMBER]"),
        ("PAYPAL *a.holder+shop@mail.example.com SHOES", "PAYPAL *[EMAIL] SHOES"),
        ("an jörg_1＠büro.example danke", "an [EMAIL] danke"),
        ("to a . holder @ example . com now", "to [EMAIL] now"),
        ("to holder(at)example(dot)com", "to [EMAIL]"),
        ("to holder@exam ple.com now", "to [EMAIL] now"),
        ("to a.holder@exam", "to [EMAIL]"),
        ("to a.holder@", "to [EMAIL]"),
        ("030 123 4567holder@example.com030 123 456", "[EMAIL]"),
    ],
)
def test_what_is_personal_goes_and_the_rest_stays(text, shown):
    assert masked(text) == shown


def test_merchants_stay_readable():
    texts = [
        "FRESHWICK #00654 TORONTO",
        "SHOP 24 #12345",
        "7-STARS 12345",
        "METRO 12 KING STREET WEST TORONTO ONTARIO",
        "Kartenzahlung BÄCKEREI 2474//Erfurt/DE",
        "2 @ 4.50 COFFEE @ THE PARK",
        "TOTAL 1,234.56",
        "MT24 CAFE TORONTO",
        "HP12 SHOP 24",
        "BOOKSHOP*MT35E3MZ1",
        "",
    ]
    assert mask_texts(texts) == texts
    assert masked("ROYAL 800-555-0199 MAIN STREET TORONTO") == "ROYAL [NUMBER] MAIN STREET TORONTO"


def test_no_texts_and_missing_texts():
    assert mask_texts([]) == []
    assert mask_texts([None]) == [None]


@seeded
@given(each(st.tuples(WORDS, st.sampled_from(IBANS), GAPS, st.booleans(), WORDS)))
def test_an_iban_goes_however_it_is_written(cases):
    texts = []
    for before, iban, gap, lower, after in cases:
        written = gap.join(re.findall(".{1,4}", iban))
        texts.append(before + (written.lower() if lower else written) + after)
    for (before, iban, _, _, after), shown in zip(cases, mask_texts(texts), strict=True):
        left = shown.removeprefix(before).removesuffix(after).upper()
        assert left in ("[IBAN]", f"{iban[:2]}[NUMBER]")


@seeded
@given(
    each(
        st.tuples(
            WORDS,
            st.lists(st.tuples(GAPS, st.integers(0, 9)), min_size=7, max_size=19),
            ZEROS,
            WORDS,
        )
    )
)
def test_no_digit_of_a_long_number_is_left_in_any_script(cases):
    texts = [
        before + "".join(gap + chr(zero + digit) for gap, digit in digits) + after
        for before, digits, zero, after in cases
    ]
    assert not re.search(r"\d", "".join(mask_texts(texts)))


@seeded
@given(each(st.lists(st.sampled_from([*IBANS[:4], "a@b.de", "12", "3456", " ", "-", "ab", "("]))))
def test_nothing_personal_survives_any_mixture(cases):
    for shown in mask_texts(["".join(parts) for parts in cases]):
        assert not re.search(r"(\d[ (-]*){7}|\d{6}|a@", shown)
