"""How each step runs, a file a step. table.py lists them."""
