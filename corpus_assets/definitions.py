"""Give Dagster the assets of CORPUS_CONFIG, or of corpus.toml in the current folder."""

from corpus_assets.config import load_config
from corpus_assets.orchestration.project import build_definitions

defs = build_definitions(load_config())
