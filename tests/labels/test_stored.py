"""Labels as each release stored them. The files are never regenerated."""

from pathlib import Path

from labels.core.samples import SampleSheet
from labels.core.stages import read_labels


def test_labels_of_format_1_open_whole():
    rows = read_labels(Path(__file__).parent / "stored", SampleSheet())
    assert rows[["patient_id", "sample_id", "biomarker", "label", "reason"]].to_numpy().tolist() == [
        ["001", "001-T", "cdh1", "positive", "lof_loh"],
        ["002", "002-T", "cdh1", "negative", "monoallelic"],
        ["003", "003-T", "cdh1", "negative", "no_lof"],
        ["004", "004-T", "cdh1", "indeterminate", "not_sequenced"],
    ]
