"""The made-up merchants. All that is true of one follows from its rank, whatever else is drawn."""

import zlib

import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.synthetic.vocabulary import CHAINS, TRADES

# English, then German.
_STARTS = (
    "Alder Amber Ash Birch Bright Cedar Clover Copper Crest Dove Elm Fern Flint Fox Glen Harbor "
    "Hazel Heron Holly Iron Ivy Juniper Lark Maple Meadow Mill Moss North Oak Otter Pine Quill "
    "Raven Reed River Rowan Sage Silver Stone Thorn Vale West Willow Wren Yarrow Zephyr",
    "Adler Ahorn Auen Bach Berg Birken Blau Brunnen Buchen Burg Dachs Eichen Erlen Eulen Falken "
    "Felsen Finken Fuchs Gold Grün Hafen Hasel Heide Hirsch Kiefern Kirsch Lerchen Linden Mond "
    "Moos Mühlen Nord Quell Raben Rosen See Silber Sonnen Stein Stern Süd Tannen Ulmen Wiesen",
)
_ENDS = (
    "bank bay beck bourne bridge brook cliff combe cove croft dale dell field ford gate grove "
    "haven hill hollow holt hurst lane ledge mead mere moor nook point ridge row shore side "
    "stead view way well wick wood yard",
    "acker anger aue blick born brück bühl eck feld fels furt grund hain hang heim höhe horst "
    "hügel insel kamp kreuz krone pfad platz ried ring rode steg tal tor turm ufer wald weg "
    "weide winkel",
)
_TOWNS = (
    "Toronto Ottawa Halifax Calgary Leeds Bristol Glasgow Cardiff Dublin Cork Denver Seattle "
    "Boston Portland Austin Chicago",
    "Berlin Hamburg München Köln Leipzig Dresden Bremen Hannover Nürnberg Kassel Mainz Kiel "
    "Erfurt Freiburg Münster Rostock",
)
_PROCESSORS = ("", "", "", "", "", "", "TAPR*", "PYL *")
_CARD_NAME_WIDTH = 28
_CATCH_ALL_CODE = "5999"


def describe_merchants(ranks: NDArray[np.int64]) -> pl.DataFrame:
    """For each rank: classes, typical amount, and the parts of its text around a number."""
    chains = CHAINS.with_row_index("rank").cast({"rank": pl.Int64})
    shares = np.cumsum(TRADES["share"].to_numpy())
    trade = np.searchsorted(shares, _draw(ranks, "trade") * shares[-1], side="right")
    traits: tuple[str, ...] = (
        "language",
        "start",
        "end",
        "word",
        "town",
        "plain",
        "processor",
        "price",
        "number",
    )
    traits += ("code", "vague")
    merchants = (
        pl.DataFrame({"rank": ranks, **{trait: _draw(ranks, trait) for trait in traits}})
        .with_columns(trade=TRADES["class"].gather(trade))
        .join(chains, on="rank", how="left", maintain_order="left")
        .select(
            *traits,
            "small_class",
            chain="name",
            label=pl.coalesce("class", "trade"),
            is_german=pl.col("german").fill_null(pl.col("language") < 0.4),
        )
        .join(TRADES, left_on="label", right_on="class", maintain_order="left")
        .with_columns(name=pl.coalesce("chain", _name()), town=_pick_word(_TOWNS, "town"))
    )
    return merchants.select(
        "label",
        "small_class",
        "is_german",
        "channel",
        mcc=_merchant_code(),
        amount=pl.col("amount") * (pl.col("price") - 0.5).exp(),
        **_text_parts(),
    )


def _draw(ranks: NDArray[np.int64], trait: str) -> NDArray[np.float64]:
    """A uniform number fixed by the rank and the trait's name (the SplitMix64 mix)."""
    bits = (ranks.astype(np.uint64) << np.uint64(32)) + np.uint64(zlib.crc32(trait.encode()))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(11)) / 2.0**53


def _by_language(english: pl.Expr, german: pl.Expr) -> pl.Expr:
    return pl.when("is_german").then(german).otherwise(english)


def _pick(words: list[str], trait: str) -> pl.Expr:
    return pl.lit(pl.Series(words)).gather((pl.col(trait) * len(words)).cast(pl.UInt32))


def _pick_word(words: tuple[str, str], trait: str) -> pl.Expr:
    return _by_language(*(_pick(language.split(), trait) for language in words))


def _name() -> pl.Expr:
    brand = _pick_word(_STARTS, "start") + _pick_word(_ENDS, "end")
    words = _by_language(pl.col("english"), pl.col("german"))
    word = words.list.get((pl.col("word") * words.list.len()).cast(pl.UInt32))
    # Some shops' names say nothing about their trade.
    says_nothing = (pl.col("plain") < 0.05) & (pl.col("channel") == "card")
    return pl.when(says_nothing).then(brand).otherwise(brand + " " + word)


def _merchant_code() -> pl.Expr:
    """Some small shops are registered under the catch-all code, as real ones are."""
    codes = pl.col("mcc")
    own = codes.list.get((pl.col("code") * codes.list.len()).cast(pl.UInt32))
    is_vague = own.is_not_null() & pl.col("chain").is_null() & (pl.col("vague") < 0.25)
    return pl.when(is_vague).then(pl.lit(_CATCH_ALL_CODE)).otherwise(own)


def _text_parts() -> dict[str, pl.Expr]:
    """`numbers` counts those that the merchant prints: none, store numbers or references."""
    name, town, channel = pl.col("name"), pl.col("town"), pl.col("channel")
    is_card, is_chain = channel == "card", pl.col("chain").is_not_null()
    processor = pl.when(is_chain).then(pl.lit("")).otherwise(_pick(list(_PROCESSORS), "processor"))
    card_name = (processor + name.str.to_uppercase()).str.head(_CARD_NAME_WIDTH).str.strip_chars()
    english = {"debit": "DIRECT DEBIT", "credit": "CREDIT", "transfer": "STANDING ORDER"}
    german = {"debit": "SEPA-Lastschrift", "credit": "SEPA-Gutschrift", "transfer": "Dauerauftrag"}
    # No real IBAN has the check digits 00.
    reference = pl.when(channel == "transfer").then(pl.lit("IBAN DE0010020030"))
    payment = _by_language(
        pl.format("{} {} REF ", channel.replace(english), name.str.to_uppercase()),
        pl.format("{} {} {}", channel.replace(german), name, reference.fill_null("EREF+")),
    )
    numbers = pl.when(~is_card).then(9 * 10**9).when(is_chain).then(12)
    place = _by_language(" " + town.str.to_uppercase(), "//" + town + "/DE")
    return {
        "before": pl.when(is_card)
        .then(_by_language(card_name, "Kartenzahlung " + card_name))
        .otherwise(payment),
        "numbers": numbers.otherwise((pl.col("number") < 0.3).cast(pl.Int64)),
        "first_number": pl.when(is_card)
        .then((100 + pl.col("price") * 8000).cast(pl.Int64))
        .otherwise(10**9),
        "after": pl.when(is_card & ~is_chain).then(place).otherwise(pl.lit("")),
    }
