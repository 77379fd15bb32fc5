"""Answers about a user's own pins: gate, check, suggest and bisect."""
