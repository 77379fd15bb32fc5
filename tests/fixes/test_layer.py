"""The machinery, on a made-up library. What each fix does is asserted by its repro."""

import importlib
import pickle
import subprocess
import sys

import pytest

from trl_compat import fixes
from trl_compat.fixes import Fix, ShapeError, Wrap, _layer
from trl_compat.ranges import Ranges
from trl_compat.runner.corpus import Corpus

LIBRARY = """
def step(size): return size
class Base:
    def save(self, folder): return [folder]
class Trainer(Base): pass
"""


def doubled(original, *args):
    return original(*args) * 2


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    (tmp_path / "made_up.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)

    def use(*wraps, when="pytest>=7"):
        made = {f"fix-{n}": Fix(f"fix-{n}", when, (wrap,)) for n, wrap in enumerate(wraps)}
        monkeypatch.setattr(_layer, "bundled", lambda: made)

    yield use
    fixes.undo()
    sys.modules.pop("made_up", None)


@pytest.mark.parametrize("imported_first", [False, True])
def test_applies_once_before_or_after_the_import_and_can_be_undone(bundle, imported_first):
    wrap = Wrap("made_up:step", doubled, takes=("size",))
    bundle(wrap, wrap)
    if imported_first:
        importlib.import_module("made_up")

    statuses = fixes.apply() + fixes.apply()

    assert ("made_up" in sys.modules) is imported_first
    library = importlib.import_module("made_up")
    assert [status.applied for status in statuses] == [True] * 4
    assert library.step(3) == 6
    assert pickle.loads(pickle.dumps(library.step)) is library.step
    assert type(library.__loader__).__name__ == "SourceFileLoader"
    fixes.undo()
    assert library.step(3) == 3


def test_an_inherited_method_is_wrapped_for_the_subclass_alone(bundle):
    bundle(Wrap("made_up:Trainer.save", doubled))
    library = importlib.import_module("made_up")

    class Own(library.Trainer):
        pass

    fixes.apply()
    library.Base.save = lambda self, folder: [folder.upper()]

    assert (Own().save("a"), library.Base().save("a")) == (["A", "A"], ["A"])
    fixes.undo()
    assert "save" not in vars(library.Trainer)


@pytest.mark.parametrize(
    "wrap",
    [
        Wrap("made_up:Gone.save", doubled),
        Wrap("made_up:gone", doubled),
        Wrap("made_up:Base.save", doubled, inherited=True),
        Wrap("made_up:step", doubled, takes=("rate",)),
    ],
)
def test_an_unexpected_shape_stands_down_aloud(bundle, wrap):
    bundle(wrap)
    (status,) = fixes.apply()

    with pytest.warns(match="fix-0 stood down"):
        assert importlib.import_module("made_up").step(3) == 3

    assert not status.applied
    with pytest.raises(ShapeError):
        fixes.apply(strict=True)


@pytest.mark.parametrize(
    ("when", "options"),
    [("pytest<7", {}), ("pytest>=7", {"skip": "fix-0"}), ("pytest>=7", {"only": []})],
)
def test_a_fix_that_is_not_wanted_touches_nothing(bundle, when, options):
    bundle(Wrap("made_up:step", doubled), when=when)

    (status,) = fixes.apply(**options)

    assert not status.applied
    assert importlib.import_module("made_up").step(3) == 3


def test_an_unknown_id_is_refused():
    with pytest.raises(ValueError, match="No fix is called 'typo'"):
        fixes.apply(only=["typo"])


def test_each_fix_applies_exactly_where_its_bug_is_declared():
    cases = Corpus().cases

    for id, fix in fixes.bundled().items():
        assert str(Ranges(fix.when)) == str(cases[id].strikes), id


def test_the_layer_imports_only_the_standard_library_and_packaging():
    code = (
        "import sys; before = set(sys.modules); from trl_compat import fixes; fixes.apply(); "
        "print(*{m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )

    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert sorted(imported) == ["packaging", "trl_compat"]
