from corpus_assets.cli.main import main

main()
