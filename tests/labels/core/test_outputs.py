import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labels.core import outputs
from labels.core.errors import InputError, UsageError
from labels.core.files import safe_name
from labels.core.outputs import OutputFolder


def run(out, files, command="labels build"):
    with OutputFolder(out, command) as folder:
        for name, text in files.items():
            folder.path(name).write_text(text)


def contents(out):
    files = [path for path in out.rglob("*") if path.is_file() and ".genoslide" not in path.parts]
    return {path.relative_to(out).as_posix(): path.read_text() for path in files if path.name != "run.json"}


def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    run(tmp_path, {"a.tsv": "1", "figures/old.svg": "1"})
    run(tmp_path, {"a.tsv": "2"})
    assert contents(tmp_path) == {"notes.txt": "mine", "a.tsv": "2"}
    assert json.loads((tmp_path / "run.json").read_text())["outputs"] == ["a.tsv"]


def test_a_failed_run_leaves_the_earlier_results_and_its_checkpoints(tmp_path):
    run(tmp_path, {"a.tsv": "1"})
    with pytest.raises(KeyboardInterrupt), OutputFolder(tmp_path, "labels build") as folder:
        folder.path("a.tsv").write_text("half")
        (folder.checkpoints("key") / "fold").touch()
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a.tsv": "1"}
    with OutputFolder(tmp_path, "labels build") as folder:
        assert (folder.checkpoints("key") / "fold").exists()


def test_a_run_stopped_between_two_files_is_not_finished_and_can_be_rerun(tmp_path, monkeypatch):
    run(tmp_path, {"a": "1", "b": "1"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(outputs, "publish", lambda new, path: 1 / 0 if path.name == "b" else new.replace(path))
        run(tmp_path, {"a": "2", "b": "2"})
    assert not (tmp_path / "run.json").exists()
    run(tmp_path, {"a": "2", "b": "2"})
    assert contents(tmp_path) == {"a": "2", "b": "2"}


def test_someone_elses_file_is_never_overwritten(tmp_path):
    (tmp_path / "labels.tsv").write_text("mine")
    with pytest.raises(UsageError, match=r"already holds labels\.tsv"):
        run(tmp_path, {"labels.tsv": "new"})
    assert contents(tmp_path) == {"labels.tsv": "mine"}


def test_another_commands_results_are_never_overwritten(tmp_path):
    run(tmp_path, {"predictions.tsv": "1"}, "histo train")
    with pytest.raises(UsageError, match="histo train"):
        run(tmp_path, {"predictions.tsv": "2"}, "histo predict")


def test_a_second_run_on_a_busy_folder_is_refused(tmp_path):
    with OutputFolder(tmp_path, "labels build"), pytest.raises(UsageError, match="Another run"):
        run(tmp_path, {})


def test_a_record_cannot_make_a_rerun_delete_outside_its_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "precious").write_text("mine")
    record = {"format_version": 1, "command": "labels build", "outputs": ["../precious"]}
    (tmp_path / "out" / "run.json").write_text(json.dumps(record))
    run(tmp_path / "out", {})
    assert contents(tmp_path) == {"precious": "mine"}


@given(st.sets(st.text("a./\\_ -=<", max_size=4), min_size=2))
def test_safe_names_are_plain_and_distinct(names):
    safe = {safe_name(name) for name in names}
    assert len(safe) == len(names)
    assert not any(set(name) & set("/\\ =<") or name[0] in ".-" for name in safe)


def test_an_error_survives_the_trip_from_a_worker():
    error = InputError("a.tsv", line=3, column="purity", problem="65 is too high", fix="Give a fraction.")
    assert (
        str(pickle.loads(pickle.dumps(error)))
        == "a.tsv, line 3, column purity: 65 is too high.\nGive a fraction."
    )
