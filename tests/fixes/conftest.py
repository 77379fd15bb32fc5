"""A made-up library to patch. What each real fix does is asserted by its repro."""

import os
import sys
import textwrap

import pytest

from trl_compat import fixes

LIBRARY = """
def step(size): return size
class Base:
    def save(self, folder): return [folder]
class Trainer(Base): pass
"""
HEAD = """
from trl_compat.fixes import Fix, Supply, Wrap

def doubled(original, *args): return original(*args) * 2
def plus_one(original, *args): return original(*args) + 1
"""
STEP = "Wrap('made_up:step', doubled, takes=('size',))"


@pytest.fixture(autouse=True)
def on_rank_zero(monkeypatch):
    for name in list(os.environ):
        if name.endswith(("RANK", "PROCID")) or name.startswith("TRL_COMPAT_SAID"):
            monkeypatch.delenv(name)


@pytest.fixture
def site(tmp_path):
    """A folder for `sys.path`, and a way to give it a package's metadata."""

    class Site:
        folder = tmp_path / "site"

        def install(self, name, version):
            info = self.folder / f"{name}-{version}.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")

    Site.folder.mkdir()
    (Site.folder / "made_up.py").write_text(LIBRARY)
    (Site.folder / "made_up_user.py").write_text("from made_up import step\nclass Late: pass\n")
    Site().install("made_up", "1.5.0.dev0")
    return Site()


@pytest.fixture
def library(site, monkeypatch):
    monkeypatch.syspath_prepend(site.folder)
    yield
    fixes.undo()
    for name in ("made_up", "made_up_user"):
        sys.modules.pop(name, None)


@pytest.fixture
def own(tmp_path):
    """Writes a fix into a team's folder, and returns the folder."""
    folder = tmp_path / "own fixés"
    folder.mkdir()
    (folder / "_shared.py").write_text(textwrap.dedent(HEAD))

    def write(id="fix-a", wraps=STEP, when="made-up>=1.5,<2", numerics=False):
        (folder / f"{id.replace('-', '_')}.py").write_text(
            '"""A step is too short."""\nfrom ._shared import *\n'
            f"FIX = Fix({id!r}, {when!r}, ({wraps},), numerics={numerics})\n"
        )
        return folder

    write.folder = folder
    return write
