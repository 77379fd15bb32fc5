import msgspec

from trl_compat.advice.gate.trials import Trials
from trl_compat.kit.evidence import Attempt
from trl_compat.kit.outcomes import Conclusion
from trl_compat.results.record import Machine, Results, Run
from trl_compat.runner.corpus import Corpus
from trl_compat.runner.ledger import Ledger
from trl_compat.runner.work import Options, Work
from trl_compat.stacks.cache import Cache

MACHINE = Machine("Linux", "a processor", 2, 8)


def test_the_pass_of_a_flaky_case_is_not_reused(side, tmp_path):
    corpus, cache, new = Corpus(), Cache(tmp_path / "cache"), side("trl==0.9.6")
    options = Options(variants=("stock",))

    def ledger():
        work = Work(new.plan, (corpus.cases["dpo-trains"],))
        opened = Ledger(work, options, corpus, MACHINE, lambda _: None)
        opened.open(new.stack, cache.results)
        return opened

    first = ledger()
    for cell in first.left():
        first.record(cell, *first.draft(cell, Conclusion("pass", Attempt("passed"))))
    assert ledger().left() == []
    flaky = msgspec.structs.replace(first.results[first.cells[1]], outcome="flaky")
    runs = [Run("", 1.0, "", MACHINE)]

    Trials(corpus, options, cache, None).withdraw(
        Results(runs, {}, {new.plan.id: new.info}, [flaky], {})
    )

    assert [cell.mode for cell in ledger().left()] == ["ddp"]
