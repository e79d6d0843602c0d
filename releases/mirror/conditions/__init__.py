"""Keeps each release's condition current, from watches on its objects."""
