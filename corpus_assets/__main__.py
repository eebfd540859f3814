"""Run the `corpus` command as `python -m corpus_assets`."""

from corpus_assets.cli.main import main

main()
