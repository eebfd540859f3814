"""Score texts with a fastText classifier, and drop those that score too low."""

import numpy as np
import pyarrow as pa

from corpus_assets.errors import ConfigError, require_extra
from corpus_assets.text.cleaning.options import FASTTEXT_SCORE, FasttextOptions
from corpus_assets.text.cleaning.verdicts import Verdicts
from corpus_assets.util.arrays import as_arrow
from corpus_assets.util.messages import unknown


class FasttextFilter:
    """Give each text the probability of one label."""

    def __init__(self, options: FasttextOptions, path: str) -> None:
        require_extra("fasttext")
        import fasttext

        try:
            self._model, self._options = fasttext.load_model(path), options
            self._model.predict("")  # raises if the file holds only word vectors
        except (ValueError, RuntimeError, MemoryError) as error:
            raise ConfigError(f"{options.model} is no fastText classifier: {error}") from None
        if options.label not in (labels := self._model.get_labels()):
            raise ConfigError(f"{options.model}: {unknown('label', options.label, labels)}")

    def judge(self, texts: pa.Array) -> Verdicts:
        """Drop each text whose score is under `min_score`, and give all scores as a column."""
        scores = np.fromiter(map(self._score, texts.to_pylist()), np.float64, len(texts))
        least = self._options.min_score
        verdicts = Verdicts.dropping(scores < least, "fasttext").measured(scores, least)
        return verdicts._replace(columns={FASTTEXT_SCORE: as_arrow(scores)})

    def _score(self, text: str) -> float:
        scores = dict(zip(*self._model.predict(text.replace("\n", " "), k=-1), strict=True))
        return min(float(scores.get(self._options.label, 0)), 1)  # the library adds 0.00001
