"""The classes, the made-up chains, and the keyword table that a bank might have for them."""

from importlib.resources import files

import polars as pl

from askless.domain.classes import ClassInfo


def _read(name: str) -> pl.DataFrame:
    return pl.read_csv((files(__package__) / name).read_bytes())


# For each class: its share of small merchants, typical amount, the words in their names, and the
# merchant category codes of those that take cards.
TRADES = _read("trades.csv").with_columns(pl.col("english", "german", "mcc").str.split("|"))
# The heaviest merchants, in order. `small_class` is what their small purchases are.
CHAINS = _read("chains.csv")

CLASSES = tuple(
    ClassInfo(number, name, description)
    for number, (name, description) in enumerate(TRADES.select("class", "description").rows())
)

# Lines as careless as real ones: "gas" also catches suppliers, "bar" barbers, "rent" car hire.
_TOO_BROAD = {
    "gas": "Fuel and charging",
    "bar": "Restaurants and cafes",
    "rent": "Housing",
    "auto": "Car and parking",
    "zipwheel": "Public transport and taxis",
    "parcelwood": "Electronics",
}
_FORGOTTEN = (
    *("gas supply", "gasthaus", "barbers", "car rental", "rente", "autohof", "geldautomat"),
    *("bistro", "hofladen", "lumber", "bowling", "ladepark"),
)


def keyword_table() -> pl.DataFrame:
    """An imperfect rule table (`keyword`, `class`), with systematic errors and gaps."""
    chains = CHAINS.drop_nulls("listed_as").select(keyword="name", **{"class": "listed_as"})
    words = TRADES.select(pl.concat_list("english", "german").alias("keyword"), "class")
    broad = pl.DataFrame({"keyword": list(_TOO_BROAD), "class": list(_TOO_BROAD.values())})
    return (
        pl.concat([chains, words.explode("keyword"), broad])
        .with_columns(pl.col("keyword").str.to_lowercase())
        .filter(~pl.col("keyword").is_in(_FORGOTTEN))
        .unique("keyword", keep="first", maintain_order=True)
    )
