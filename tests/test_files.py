import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from steadfield import InputError
from steadfield._files import output_folder


def write(folder, name, overwrite=False, fail=False, inputs=(), names=("*.csv",)):
    with output_folder(folder, names, overwrite, inputs) as staging:
        (staging / name).write_text(name)
        if fail:
            raise KeyboardInterrupt


def visible(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def test_an_interrupted_run_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "new" / "out", "a.csv", fail=True)
    assert not list(tmp_path.iterdir())


def test_only_what_a_run_wrote_is_replaced_and_only_on_request(tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    write(tmp_path, "a.csv")
    write(tmp_path, "other.png", names=["other.png"])
    with pytest.raises(InputError, match="`overwrite=True`"):
        write(tmp_path, "b.csv")
    write(tmp_path, "b.csv", overwrite=True)
    assert visible(tmp_path) == ["b.csv", "mine.csv", "other.png"]


@pytest.mark.parametrize("names", [["*.csv"], ["mine.csv"]])
def test_a_users_file_with_a_results_name_is_never_replaced(tmp_path, names):
    (tmp_path / "mine.csv").write_text("mine")
    with pytest.raises(InputError, match="no earlier run wrote"):
        write(tmp_path, "mine.csv", overwrite=True, names=names)
    assert (tmp_path / "mine.csv").read_text() == "mine"


def test_an_input_is_neither_replaced_nor_removed_even_if_a_run_wrote_it(tmp_path):
    write(tmp_path / "out", "a.csv")
    (link := tmp_path / "link.csv").symlink_to(tmp_path / "out" / "a.csv")
    with pytest.raises(InputError, match="would replace the input"):
        write(tmp_path / "out", "a.csv", overwrite=True, inputs=[link])
    write(tmp_path / "out", "b.csv", overwrite=True, inputs=[link])
    assert visible(tmp_path / "out") == ["a.csv", "b.csv"]


def test_two_runs_cannot_share_a_folder(tmp_path):
    with output_folder(tmp_path / "new", ["*.csv"]) as staging, ThreadPoolExecutor() as other:
        (staging / "first.csv").touch()
        with pytest.raises(InputError, match="Another run is writing"):
            other.submit(write, tmp_path / "new", "second.csv", overwrite=True).result()
    assert visible(tmp_path / "new") == ["first.csv"]


def test_a_killed_run_neither_blocks_the_next_nor_leaves_its_files(tmp_path):
    code = """if True:
        import os, pathlib, sys
        from steadfield._files import output_folder
        with output_folder(pathlib.Path(sys.argv[1]), ["*.csv"]) as staging:
            (staging / "half.csv").touch()
            os._exit(9)
    """
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == 9
    write(tmp_path, "a.csv")
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", ".steadfield-files.json"}


def test_a_folder_of_the_first_release_is_known_by_its_record(tmp_path):
    record = {"versions": {"steadfield": "0.1.0"}, "result": {"positions_m": [[0, 0, 0]]}}
    (tmp_path / "record.json").write_text(json.dumps(record))
    mine = ["sources-1-manual-fit.dip", "sources-2.dip"]
    for name in ("sources-1.dip", "sources.csv", *mine):
        (tmp_path / name).touch()
    names = ["record.json", "sources.csv", "sources-[0-9]*.dip"]
    with pytest.raises(InputError, match="earlier results"):
        write(tmp_path, "sources.csv", names=names)
    write(tmp_path, "sources.csv", overwrite=True, names=names)
    assert visible(tmp_path) == [*mine, "sources.csv"]
