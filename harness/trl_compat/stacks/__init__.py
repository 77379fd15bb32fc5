"""From pins to a stack to an environment."""
