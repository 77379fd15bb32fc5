"""Schedules stacks and supervises their processes."""
