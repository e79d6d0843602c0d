"""Finds secret values, and hides them. Pure."""
