import pytest

from steadfield._files import output_folder, spreadsheet_text


def write(folder, name, overwrite=False, fail=False):
    with output_folder(folder, ["*.csv"], overwrite) as staging:
        (staging / name).write_text(name)
        if fail:
            raise KeyboardInterrupt


def test_an_interrupted_run_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "new" / "out", "a.csv", fail=True)
    assert not list(tmp_path.iterdir())


def test_earlier_results_are_replaced_only_on_request(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "a.csv")
    with pytest.raises(ValueError, match="--overwrite"):
        write(tmp_path, "b.csv")
    write(tmp_path, "b.csv", overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.csv", "notes.txt"]


def test_formulas_stay_text():
    assert [spreadsheet_text(cell) for cell in ("=1+1", "age")] == ["'=1+1", "age"]
