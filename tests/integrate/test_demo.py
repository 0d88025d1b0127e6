import pytest

from integrate import run_demo

MECHANISMS = {
    *("homozygous_deletion", "intragenic_deletion", "rearrangement", "splice", "noncoding"),
    *("promoter_methylation", "germline"),
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return run_demo(out=tmp_path_factory.mktemp("demo"))


def test_the_audit_finds_every_planted_mechanism_and_no_other(demo):
    planted = demo.planted
    explained = planted[planted["explained"] == "yes"]
    assert set(planted["outcome"]) == {"FP"}
    assert set(explained["planted"]) == MECHANISMS
    assert explained["planted"].tolist() == explained["mechanisms"].tolist()
    assert set(planted["planted"].drop(explained.index)) == {"low_expression", "unexplained"}


def test_every_report_says_that_the_data_are_simulated(demo):
    pages = [page for page in demo.study.folder.rglob("report.html") if page.parent.name != "features"]
    assert len(pages) == 6
    assert [page for page in pages if "These data are simulated" not in page.read_text()] == []


def test_a_second_run_redoes_nothing(demo):
    assert all(step.reused for step in run_demo(out=demo.study.folder).study.steps)
