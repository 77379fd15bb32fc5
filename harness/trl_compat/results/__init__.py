"""The record of a run, its file format, and what it means."""
