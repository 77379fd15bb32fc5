import msgspec
import pytest

from trl_compat import paths
from trl_compat.results import file
from trl_compat.results.consistency import flaws
from trl_compat.results.published import published
from trl_compat.results.record import CaseInfo, Results

LATER = "2025-01-01T00:00:00Z"


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "shipped", lambda name: tmp_path / name)

    def write(newer, older):
        # The names sort against the dates, which alone must decide.
        file.write(newer, tmp_path / "reports/published/z.json.gz")
        file.write(older, tmp_path / "reports/published/a.json")
        results = published()
        assert not list(flaws(results))
        return results

    return write


def outcomes(results):
    return {result.case: result.outcome for result in results.results}


@pytest.mark.usefixtures("publish")
def test_nothing_published_is_an_empty_record():
    assert published() == Results([], {}, {}, [], {})


def test_the_newest_run_wins_but_not_with_not_run(make, publish):
    newer = make.results(make.result("pass"), make.result("not-run", "incurable"), started=LATER)
    newer.cases["curable"] = CaseInfo("repro", "declared anew")
    older = make.results(
        *(make.result("bug", case) for case in ["curable", "incurable", "ddp-only"])
    )

    results = publish(newer, older)

    assert outcomes(results) == {"curable": "pass", "incurable": "bug", "ddp-only": "bug"}
    assert results.cases["curable"].summary == "declared anew"
    assert len(results.runs) == 2


def test_a_result_with_a_hash_wins_over_one_without_in_a_file_with_a_later_run(make, publish):
    again = make.results(msgspec.structs.replace(make.result("pass"), case_hash="1d4d2dd0"))
    added_to_since = make.results(make.result("bug"), started=LATER)

    assert outcomes(publish(added_to_since, again)) == {"curable": "pass"}


def test_a_result_is_never_shown_under_a_lock_that_it_did_not_run_on(make, publish):
    relocked = {"0.9.6": make.stack("0.9.6", peft="0.12.0")}
    newer = make.results(make.result("pass", "contract"), stacks=relocked, started=LATER)

    results = publish(newer, make.results(make.result("bug")))

    assert (outcomes(results), results.stacks) == ({"contract": "pass"}, relocked)


@pytest.mark.parametrize(("newest", "kept"), [("not-run", "bug"), ("unresolvable", "unresolvable")])
def test_a_run_without_a_lock_wins_only_if_it_found_something_out(make, publish, newest, kept):
    unresolved = {"0.9.6": make.stack("0.9.6", resolved=False)}
    newer = make.results(make.result(newest), stacks=unresolved, started=LATER)

    assert outcomes(publish(newer, make.results(make.result("bug")))) == {"curable": kept}


def test_merging_the_newest_gives_a_file_that_can_be_published(make, cli, tmp_path):
    replaced = make.results(make.result("fail", "contract"), started="2023-01-01T00:00:00Z")
    older = make.results(make.result("bug"), make.result("fail", "contract"))
    cut_short = [make.result("not-run"), make.result("not-run", stack="0.10.1")]
    newer = make.results(make.result("pass", "contract"), *cut_short, started=LATER)
    files = [tmp_path / name for name in ("a.json", "b.json", "c.json")]
    for results, path in zip([newer, replaced, older], files, strict=True):
        file.write(results, path)

    assert cli("merge", *files, "--out", files[0]).returncode == 2
    assert cli("merge", *files, "--out", files[0], "--newest").returncode == 0

    merged = file.read(files[0])
    assert outcomes(merged) == {"curable": "bug", "contract": "pass"}
    assert (list(merged.stacks), merged.runs) == (["0.9.6"], older.runs + newer.runs)
