load_from:
  - python_module: corpus_assets.definitions
