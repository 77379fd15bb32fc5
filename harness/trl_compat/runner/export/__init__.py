"""One case as one script that needs nothing of this package. `script.write` makes it."""
