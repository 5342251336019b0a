import json
import re
import subprocess
import sys
import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askless.errors import InvalidInputError
from askless.sources.spec_files import parse_rule_spec
from askless.sources.specs import check_rule_spec, load_rule_spec
from harness.manual import examples

CLASSES = ["Groceries", "Health"]
HTTPS = {"kind": "http", "url": "https://rules.test/v1"}


@pytest.mark.parametrize(
    ("text", "name", "kind", "price", "columns"),
    [
        ("column:Old: rule", "Old: rule", "column", 0, ["Old: rule"]),
        ("HTTPS://bank:hush@rules.test/v1?key=hush", "rules.test", "http", 0.1, []),
        ("grpcs://rules.test:443", "rules.test", "grpc", 0.1, []),
    ],
)
def test_short_specs(text, name, kind, price, columns):
    got, spec = parse_rule_spec(text)
    assert (got, spec.kind, spec.default_price, spec.columns) == (name, kind, price, columns)
    assert spec.is_remote == (price > 0)


def test_a_settings_file_brings_its_secrets_along_but_shows_none(tmp_path, bank):
    (tmp_path / "token").write_text("Bearer hush\r\n")
    (tmp_path / "key.pem").write_text(bank.client["client_key"])
    written = {
        "url": "https://bank:hush@rules.test:8443/v1?key=hush#hush",
        "version": 7,
        "auth_secret_file": "token",
        "client_key_file": "key.pem",
        "client_certificate": bank.client["client_certificate"],
    }
    (tmp_path / "core.json").write_text(json.dumps(written), encoding="utf-8-sig")
    name, spec = parse_rule_spec(str(tmp_path / "core.json"))
    check_rule_spec(spec, CLASSES)
    assert (name, spec.version, spec.auth_secret) == ("core", "7", "Bearer hush")
    assert load_rule_spec(json.loads(spec.model_dump_json())) == spec
    assert spec.public()["url"] == "https://rules.test:8443/v1"
    assert not re.search("hush|BEGIN", json.dumps(spec.public()) + repr(spec) + str(spec))


def test_the_manuals_settings_file_works(tmp_path, bank):
    (tmp_path / "bank.toml").write_text(examples("docs/rule-systems.md", "toml")[0])
    (tmp_path / "token.txt").write_text("Bearer hush")
    (tmp_path / "bank-ca.pem").write_text(f"# Zertifikat für Tests\n{bank.pem}", encoding="utf-8")
    name, spec = parse_rule_spec(str(tmp_path / "bank.toml"))
    check_rule_spec(spec, CLASSES)
    assert (name, spec.columns) == ("core", ["MCC"])


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        ({"url": "ftp://rules.test?hush"}, "wrong url"),
        ({"url": "https://bank:hush"}, "wrong url"),
        ({"url": "https:///hush"}, "wrong url"),
        ({"url": "https://rules..test/hush"}, "wrong url"),
        ({"kind": "grpc", "url": "grpc://bank:hush@rules.test:1"}, "host and a port"),
        ({"auth_secret": "hush\r\nX-Other: 1"}, "wrong auth_secret"),
        ({"auth_secert": "hush"}, "auth_secert: there is no such setting"),
        ({"batch_size": 0}, "wrong batch_size"),
        ({"calls_per_second": float("inf")}, "wrong calls_per_second"),
        ({"client_key": "hush"}, "go together"),
        ({"url": "http://rules.test", "ca_certificate": "hush"}, "https://"),
        ({"ca_certificate": "hush"}, "PEM"),
        ({"client_key": "hush", "client_certificate": "hush"}, "matching pair"),
        ({"extra_columns": ["text"]}, "a name of its own"),
        ({"id_path": "id"}, "needs label_path"),
        ({"codes": {"a": "Health", "A": "Groceries"}}, "two classes"),
        ({"codes": {"F1": "Fuel"}}, "'F1' stands for 'Fuel'"),
    ],
)
def test_wrong_settings_are_named_without_quoting_secrets(wrong, says):
    with pytest.raises(InvalidInputError, match=says) as caught:
        check_rule_spec(load_rule_spec(HTTPS | wrong), CLASSES)
    assert "hush" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("file", "content", "says"),
    [
        ("a.json", b"{", "cannot be read"),
        ("a.json", b"[]", "such as its url"),
        ("a.toml", b"url = ", "cannot be read"),
        ("a.toml", b"\xff\xfe", "UTF-8"),
        ("a.toml", b"url = 'https://a.test'\nclient_key_file = 'gone.pem'", "gone.pem"),
    ],
)
def test_a_broken_settings_file(tmp_path, file, content, says):
    (tmp_path / file).write_bytes(content)
    with pytest.raises(InvalidInputError, match=says):
        parse_rule_spec(str(tmp_path / file))


@pytest.mark.parametrize("text", ["", "column:", "gone.csv", "~nobody-here/a", "x" * 5_000, "a\0"])
def test_what_is_no_rule_system_is_refused(text):
    with pytest.raises(InvalidInputError):
        parse_rule_spec(text)


def test_a_keyword_table_with_an_unknown_class_names_the_line(tmp_path):
    (tmp_path / "old.csv").write_text("keyword,class\nmarket,groceries\npetrol,Fuel\n")
    name, spec = parse_rule_spec(str(tmp_path / "old.csv"))
    assert (name, spec.public()["keywords"]) == ("old", 2)
    check_rule_spec(spec, [*CLASSES, "fuel"])
    check_rule_spec(spec.model_copy(update={"codes": {"fuel": "Health"}}), CLASSES)
    with pytest.raises(InvalidInputError, match=r"Line 3 .* 'Fuel'"):
        check_rule_spec(spec, CLASSES)


@pytest.mark.parametrize("pattern", ["(", "(?!a)b", r"(a)\1", r"(\w{500}){500}"])
def test_a_pattern_that_cannot_run_in_linear_time_is_refused(pattern):
    keywords = [{"pattern": pattern, "label": "Health", "regex": True}]
    with pytest.raises(InvalidInputError, match=r"Line 1 .* regular expression"):
        check_rule_spec(load_rule_spec({"kind": "keywords", "keywords": keywords}), CLASSES)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(["http://", "grpcs://"]), st.text("a1:/@?#[].% é", max_size=12))
def test_any_url_is_refused_or_shown_without_its_secrets(scheme, rest):
    try:
        _, spec = parse_rule_spec(f"{scheme}bank:hush@{rest}?hush")
    except InvalidInputError as error:
        assert "hush" not in str(error)
    else:
        assert "hush" not in json.dumps(spec.public())


def test_specs_load_no_heavy_library():
    code = (
        "import sys, askless.sources.specs; print({'polars', 'httpx', 'grpc'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
