#: `pytest repros` runs the repros. Contracts also fail on bugs that have no name yet, so they are
#: asked for by their own folder: `pytest repros/contracts`.
collect_ignore = ["contracts"]
