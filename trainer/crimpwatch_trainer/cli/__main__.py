"""`python -m crimpwatch_trainer.cli` is the `crimpwatch` command."""

from crimpwatch_trainer.cli import main

main()
