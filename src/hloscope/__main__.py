"""`python -m hloscope`."""

from hloscope.cli.main import run

if __name__ == "__main__":
    run()
