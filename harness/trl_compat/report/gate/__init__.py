"""A gate on a terminal, and as Markdown, JSON and JUnit. The verdict comes first in each."""
