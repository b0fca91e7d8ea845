from pathlib import Path

import pytest

from hijp import HijpError
from hijp.core.files import is_document, read_document, write_document
from hijp.core.outputs import Layout, OutputFile, claim_output

NAMES = ("a.bin", "b.bin", "toy.json")
TOY = Layout("toy", NAMES, lambda folder: NAMES if is_document(folder / "toy.json", "toy") else ())


def job(folder, text, overwrite=False, finish=True, names=("a.bin",)):
    def resumes(staged):
        return read_document(staged / "toy.json", "toy", 1)["text"] == text

    with claim_output(folder, TOY, overwrite, resumes) as output:
        write_document(output.work / "toy.json", "toy", 1, {"text": text})
        for name in names:
            with (output.work / name).open("a") as file:
                file.write(text)
        if finish:
            output.finish()


def visible(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*") if path.name != "toy.json"}


def test_old_work_stays_until_its_replacement_is_finished(tmp_path):
    job(tmp_path, "old", names=("a.bin", "b.bin"))
    (tmp_path / "notes").write_text("mine")
    job(tmp_path, "abandoned", overwrite=True, finish=False)
    job(tmp_path, "new", overwrite=True, finish=False)
    assert visible(tmp_path) == {"a.bin": "old", "b.bin": "old", "notes": "mine"}
    job(tmp_path, "new")
    assert visible(tmp_path) == {"a.bin": "newnew", "notes": "mine"}
    assert not list(tmp_path.glob(".toy*"))


@pytest.mark.parametrize("steps", range(1, 4))
def test_a_crash_during_the_swap_is_completed_by_the_next_claim(tmp_path, monkeypatch, steps):
    job(tmp_path, "old", names=("a.bin", "b.bin"))
    left = iter(range(steps))

    def dying(move):
        def call(source, target):
            if not source.name.endswith(".partial") and next(left, None) is None:
                raise KeyboardInterrupt
            return move(source, target)

        return call

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", dying(Path.rename))
        patch.setattr(Path, "replace", dying(Path.replace))
        job(tmp_path, "new", overwrite=True)
    with claim_output(tmp_path, TOY, False):
        assert visible(tmp_path) == {"a.bin": "new"}
        assert read_document(tmp_path / "toy.json", "toy", 1) == {"text": "new"}


@pytest.mark.parametrize("name", NAMES)
def test_a_users_file_with_one_of_our_names_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"mine": true}')
    with pytest.raises(HijpError, match="in the way"):
        job(tmp_path, "new", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"mine": true}']


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_written_meanwhile_is_kept_and_so_is_ours(tmp_path, overwrite):
    path = tmp_path / "record.json"
    if overwrite:
        path.write_text("old")
    slow = OutputFile(path, overwrite)
    OutputFile(path, overwrite).write(b"quick")
    with pytest.raises(HijpError, match="meanwhile"):
        slow.write(b"slow")
    assert path.read_text() == "quick"
    assert sorted(each.read_text() for each in tmp_path.glob("*.json")) == ["quick", "slow"]
    with pytest.raises(HijpError, match="--overwrite"):
        OutputFile(path)
