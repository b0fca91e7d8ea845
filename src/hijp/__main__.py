"""`python -m hijp`."""

from hijp.cli.main import main

if __name__ == "__main__":
    main()
