"""Results as a table, a page or rows for other tools."""
