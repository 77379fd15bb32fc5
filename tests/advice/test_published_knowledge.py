"""The index that lets `check` skip most of the published results changes no answer."""

import pytest

from trl_compat.advice import published_knowledge
from trl_compat.runner.case_set import CaseSet


def test_the_index_is_up_to_date(shipped):
    indexed = published_knowledge.load(CaseSet())

    stale = "Run: python -m trl_compat.advice.published_knowledge"
    assert not indexed.results.results, stale
    assert (indexed.survey == shipped.survey, indexed.measured == shipped.measured) == (True, True)
    some = set(list(shipped.measured)[::10])
    found, expected = ({run.key: run for run in one.runs_on(some)} for one in (indexed, shipped))
    assert len(found) > 100
    assert found == expected


@pytest.mark.parametrize("fault", ["a bug is redeclared", "the index is damaged"])
def test_an_index_that_does_not_fit_is_not_used(fault, monkeypatch, tmp_path):
    case_set = CaseSet()
    if fault == "a bug is redeclared":
        del case_set.fixes["dpo-wandb-pickle"]
    else:
        (tmp_path / "index").write_text("damaged")
        monkeypatch.setattr(published_knowledge, "index_file", lambda: tmp_path / "index")

    assert published_knowledge.load(case_set).results.results
