"""`python -m tailcause` is the `tailcause` command."""

from tailcause.cli import main

if __name__ == "__main__":
    main()
