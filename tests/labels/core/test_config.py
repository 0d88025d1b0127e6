import pytest

from labels.core.config import Settings, read_toml, validate
from labels.core.errors import InputError


class Rule(Settings):
    cutoff: float


class Biomarker(Settings):
    cutoff: float = 0
    rule: Rule


def load(tmp_path, text):
    (tmp_path / "b.toml").write_text(text)
    return validate(Biomarker, read_toml(tmp_path / "b.toml"), tmp_path / "b.toml")


def test_a_byte_order_mark_is_no_fault(tmp_path):
    assert load(tmp_path, "\ufeff[rule]\ncutoff = 0.5").rule.cutoff == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[rule]\ncutof = 1", "line 2: rule.cutof is not a known setting"),
        ("cutoff = 1\n[rule]\ncutoff = 'high'", "line 3: rule.cutoff"),
        ("[rule]\ncutoff = 0,5", "not valid TOML.*line 2"),
        ("[rule]", "rule.cutoff is missing"),
    ],
)
def test_a_fault_names_its_setting_and_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)
