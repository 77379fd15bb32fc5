import pytest

from trl_compat.errors import BadInputError
from trl_compat.runner.case_set import CaseSet

REPRO = '''"""It breaks."""
from trl_compat.kit import *

@repro("mine", report="a/b#1", strikes="trl<1", signature=Raises(KeyError, "x"), control={"on": 0})
def test_it(tiny, on=1):
    pass
'''


@pytest.fixture
def own(tmp_path):
    def write(text=REPRO, name="test_mine.py"):
        (tmp_path / name).write_text(text)
        return CaseSet([tmp_path])

    return write


def test_a_file_is_all_that_a_new_bug_takes(own):
    described = own().describe()["mine"]

    assert (described.summary, described.has_fix) == ("It breaks.", False)
    assert described.report == "https://github.com/a/b/issues/1"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mine"', '"Mine_1"', ":4: The id 'Mine_1' is not kebab-case"),
        ('"mine"', '"sft-keep-columns"', "is declared in .* too"),
        ("trl<1", "trl=<1", ":4: 'trl=<1' is not a version bound"),
        ('{"on": 0}', '{"on": 1}', ":4: `control` must change a parameter"),
        ('{"on": 0}', '{"of": 0}', ":4: `control` must change a parameter"),
        ('{"on": 0}', 'NoControl("why")', ":4: .* must name the frame"),
        ("a/b#1", "javascript:x", ":4: `report` is an https address"),
        ("test_it", "it", "Call it test_it"),
        ("from trl_compat", "import absent\nfrom trl_compat", ":2: .* Import it inside the test"),
        ("pass", "pass(", r":6: .* Mend the syntax"),
    ],
)
def test_a_bad_declaration_names_its_line(own, old, new, message):
    with pytest.raises(BadInputError, match=message):
        own(REPRO.replace(old, new))


def test_an_edit_changes_only_what_depends_on_it(own):
    before, edited = own(), own(REPRO + "# edited\n")
    with_helper = own("x = 1", "conftest.py")

    assert before.id_of(before.cases["mine"]) != edited.id_of(edited.cases["mine"])
    assert before.id_of(before.cases["dpo-trains"]) == edited.id_of(edited.cases["dpo-trains"])
    assert before.known_id != edited.known_id
    assert before.kit_id == edited.kit_id != with_helper.kit_id


def test_selects_by_glob_and_trainer():
    case_set = CaseSet()

    assert [case.id for case in case_set.select(["*-top-p"], ["dpo", "ppo"])] == ["ppo-top-p"]
    with pytest.raises(BadInputError, match="Did you mean 'dpo-resume'"):
        case_set.select(["dpo-resum"])
    with pytest.raises(BadInputError, match="Did you mean 'online-dpo'"):
        case_set.select(of=["onlinedpo"])


def test_a_stack_gets_none_of_the_host(tmp_path):
    package = CaseSet().copy_for_stacks(tmp_path) / "trl_compat"

    assert {part.name for part in package.iterdir()} == {
        "__init__.py",
        "ranges.py",
        "kit",
        "fixes",
        "model",
        "worker",
    }


FIX = """from trl_compat.fixes import Fix
FIX = Fix("mine", when="trl<1", wraps=(), numerics=True)
"""


def test_an_own_fix_counts_among_the_fixes_and_nowhere_else(own, tmp_path):
    (tmp_path / "fixes").mkdir()
    before, after = own(), own(FIX, "fixes/mine.py")

    described = after.describe()["mine"]
    assert (described.has_fix, described.numerics, described.fix_when) == (True, True, "trl<1")
    assert before.fixes_id != after.fixes_id
    assert (before.kit_id, before.known_id) == (after.kit_id, after.known_id)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("mine", "mien", "none is called 'mien'. Did you mean 'mine'"), ("()", "(", r"mine.py:2: ")],
)
def test_a_bad_fix_is_named(own, tmp_path, old, new, message):
    (tmp_path / "fixes").mkdir()
    own()

    with pytest.raises(BadInputError, match=message):
        own(FIX.replace(old, new), "fixes/mine.py")


def test_a_virtual_environment_among_the_cases_is_passed_over(own, tmp_path):
    (tmp_path / "env").mkdir()
    (tmp_path / "env" / "pyvenv.cfg").touch()
    own()

    assert "mine" in own("import absent", "env/test_of_a_library.py").cases


@pytest.mark.parametrize("size", [10, 10**9])
def test_a_data_file_goes_with_the_cases_and_a_change_ends_their_reuse(
    own, tmp_path, tmp_path_factory, size
):
    (tmp_path / "data").mkdir()
    with (tmp_path / "data/rows.jsonl").open("wb") as rows:
        rows.truncate(size)
        before = own()
        rows.truncate(size + 1)
    after = own()

    copy = after.copy_for_stacks(tmp_path_factory.mktemp("kits")) / "repros/own_0/data/rows.jsonl"
    assert (copy.stat().st_size, copy.is_symlink()) == (size + 1, size > 10)
    assert before.id_of(before.cases["mine"]) != after.id_of(after.cases["mine"])
    assert before.kit_id == after.kit_id


def test_links_are_followed_once_and_not_in_a_loop(own, tmp_path, tmp_path_factory):
    shared = tmp_path_factory.mktemp("shared")
    (shared / "test_linked.py").write_text(REPRO.replace("mine", "linked"))
    (shared / "rows.json").touch()
    links = {"a": shared, "b": shared, "a/back": tmp_path, "a/self": shared, "root": "/"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)

    case_set = own()

    assert case_set.own == {tmp_path: ["linked", "mine"]}
    copy = case_set.copy_for_stacks(tmp_path_factory.mktemp("kits")) / "repros/own_0"
    assert {str(file.relative_to(copy)) for file in copy.rglob("*.*")} == {
        *("a/test_linked.py", "a/rows.json", "b/rows.json", "test_mine.py")
    }


def test_cases_are_never_missed_in_silence(own, tmp_path, monkeypatch):
    (tmp_path / "fixes").mkdir()
    with pytest.raises(BadInputError, match="No case is declared here"):
        own("", "fixes/__init__.py")
    own()
    assert own("def test_plain(): pass", "test_plain.py").plain_tests == [
        tmp_path / "test_plain.py"
    ]
    with pytest.raises(BadInputError, match=r"Call the file test_other\.py"):
        own(REPRO, "other.py")
    (tmp_path / "more").symlink_to("absent")
    with pytest.raises(BadInputError, match="more: This link leads nowhere"):
        own()
    monkeypatch.setattr("trl_compat.runner.case_set._MOST_FILES", 3)
    with pytest.raises(BadInputError, match="over 3 files"):
        own()


def test_a_thorough_case_runs_only_when_it_is_asked_for(tmp_path):
    (tmp_path / "test_slow.py").write_text(
        "from trl_compat.kit import contract\n\n"
        "@contract('slow', trainers=['sft'], thorough=True)\n"
        "def test_slow(tiny):\n    '''It is slow.'''\n"
    )
    case_set = CaseSet([tmp_path])
    slow = case_set.cases["sft-slow"]

    assert slow not in case_set.select()
    assert slow in case_set.select(thorough=True)
    assert case_set.select(["*-slow"]) == [slow]
