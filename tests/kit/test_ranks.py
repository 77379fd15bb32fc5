import pytest

from trl_compat.kit import child, invariants
from trl_compat.kit.ranks import apart


def test_a_failure_in_another_process_keeps_its_frames_and_its_invariant():
    def far_away():
        invariants.equal("it counts", 1, 2)

    with pytest.raises(invariants.InvariantError) as caught:
        apart(far_away)

    report = child.describe(caught.value)
    assert any(frame.endswith(" in far_away") for frame in report["chain"][0]["frames"])
    assert [violation["invariant"] for violation in report["violations"]] == ["it counts"]
