"""The pytest plugin: turns declared cases into tests, and provides the `tiny` fixture.

It is loaded into every pytest run beside which the package is installed, so it leaves alone the
tests that are not cases.
"""

from __future__ import annotations

from typing import Any

import pytest

from trl_compat.kit import child
from trl_compat.kit.cases import Case, cases_of
from trl_compat.kit.job import Job
from trl_compat.kit.tiny import Tiny

#: Set on an item by a process that exists to run this one job.
JOB = pytest.StashKey[Job]()
REPORT = pytest.StashKey[child.Report]()
_PARAMETER = "trl_compat_case"


def case_of(item: pytest.Item) -> Case | None:
    case: Case | None = getattr(getattr(item, "callspec", None), "params", {}).get(_PARAMETER)
    return case


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("trl-compat").addoption(
        "--trl-compat-variant",
        choices=("stock", "fixed"),
        default="stock",
        help="run repros and contracts without or with the fix layer",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    cases = cases_of(metafunc.function)
    if cases:
        metafunc.fixturenames.append(_PARAMETER)
        metafunc.parametrize(_PARAMETER, cases, ids=[case.id for case in cases])


@pytest.fixture
def tiny(request: pytest.FixtureRequest) -> Tiny:
    """Tiny models, tokenizers, data and trainers."""
    case = case_of(request.node)
    if case is None:
        pytest.fail("`tiny` is for tests declared with @repro or @contract.", pytrace=False)
    return Tiny(case)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    case = case_of(pyfuncitem)
    if case is None:
        return None
    wanted = pyfuncitem._fixtureinfo.argnames
    fixtures: dict[str, Any] = {name: pyfuncitem.funcargs[name] for name in wanted}
    if JOB in pyfuncitem.stash:
        job = pyfuncitem.stash[JOB]
        pyfuncitem.stash[REPORT] = child.execute(case, pyfuncitem.obj, fixtures, job)
    else:
        from trl_compat.kit import standalone  # Needs psutil, which other tests can do without.

        standalone.run(pyfuncitem, case, fixtures)
    return True
