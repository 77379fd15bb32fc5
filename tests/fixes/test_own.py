import pytest

from trl_compat import fixes

HEAD = "from ._shared import *\n"


def test_load_runs_only_the_modules_that_set_a_fix(own):
    for name in ("train.py", "conftest.py"):
        (own.folder / name).write_text("raise SystemExit('FIX me')")
    for name in ("test_a.py", "_draft.py"):
        (own.folder / name).write_text("FIX = 1 / 0")

    loaded = fixes.load(own())

    assert [(id, fix.when) for id, fix in loaded.items()] == [("fix-a", "made-up>=1.5,<2")]
    assert fixes.load(str(own.folder))["fix-a"] is loaded["fix-a"]


@pytest.mark.parametrize(
    ("source", "line", "problem"),
    [
        ("FIX = Fix(", 2, "not valid Python"),
        ("\nimport torch_of_mine\nFIX = 1", 3, "inside the wrapper"),
        ("FIX = Fix('a')", 2, "TypeError"),
        ("FIX = 'a'", 2, "FIX is str"),
        ("FIX = Fix('A b', 'trl<1', ())", 2, "not an id"),
        ("FIX = Fix('a', '', ())", 2, "`when` must give"),
        ("FIX = Fix('a', 'trl < 1', ())", 2, "not a version bound"),
        ("FIX = Fix('a', 'trl<1', (Wrap('a:b', doubled)))", 2, "needs a comma"),
        ("FIX = Fix('a', 'trl<1', (Wrap('a.b', doubled),))", 2, "not a target"),
        ("FIX = Fix('a', 'trl<1', (Wrap('a:b', doubled, takes='size'),))", 2, "must be a tuple"),
        ("FIX = Fix('a', 'trl<1', (Wrap('a:b', doubled, when='trl'),))", 2, "not a version bound"),
        ("FIX = Fix('map-torch-hang', 'trl<1', ())", 2, "a fix of trl-compat too"),
        ("FIX = Fix('fix-a', 'trl<1', ())", 2, r"fix_a\.py too"),
    ],
)
def test_a_wrong_fix_is_named_by_file_and_line(own, source, line, problem):
    file = own() / "wrong.py"
    file.write_text(HEAD + source)

    with pytest.raises(fixes.FixError, match=problem) as raised:
        fixes.load(own.folder)

    assert str(raised.value).startswith(f"{file}:{line}: ")


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(fixes.FixError, match="gone: No such file"):
        fixes.apply(own=[tmp_path / "gone"])
