"""Fills a Snapshot from the cluster. It only reads and rehearses, and needs no Django."""
