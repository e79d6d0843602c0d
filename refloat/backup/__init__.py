"""Refloat's data as one file that either database can load.

The file is gzipped JSON Lines: a header, then for each table its name and columns followed by
its rows as lists, then the number of rows. Encrypted columns stay encrypted.
"""
