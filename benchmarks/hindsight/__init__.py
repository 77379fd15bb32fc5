"""The share of trl's past bugs that the contracts would have caught before anyone reported them."""
