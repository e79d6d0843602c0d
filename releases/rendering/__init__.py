"""Renders a chart again, with Helm itself. Nothing here knows the database."""
