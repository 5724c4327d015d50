"""Whole commands, timed against their peers."""
