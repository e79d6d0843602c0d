#!/usr/bin/env python
from refloat.cli import main

if __name__ == "__main__":
    main()
