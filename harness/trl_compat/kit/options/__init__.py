"""Tries a trainer's options, which it reads from the installed stack.

`fields` reads them, with what `table` knows of each. `runs` trains with some of them, `search`
chooses which to try together and shrinks a failure, and `effects` says what each must change.
"""
