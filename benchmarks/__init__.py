"""`nox -s bench`: the runner against two baselines, and against its own targets."""
