"""Define the two vocabularies of games, and the files that tell other tools of them."""

import json
import pickle
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.encodings.games import numbered, written
from corpus_assets.chess.encodings.move_codes import NUMBERINGS, possible_moves
from corpus_assets.chess.rules.bitboards import BLACK, WHITE
from corpus_assets.chess.rules.replay import Games
from corpus_assets.sequences.encoder import Encoded
from corpus_assets.util.arrays import booleans, is_present, numbers_of, string_buffers

_START = {"uci": "<|game|>", "pgn_chars": ";"}
_CHARACTERS = " #+-.0123456789;=BKNOQRabcdefghx"  # as in Adam Karvonen's Chess-GPT
_OTHER_START = "the start is not the standard position, which tokens cannot say. They are left out."


@cache
def tokens_of(vocabulary: str) -> list[str]:
    """List a vocabulary's tokens by their ids. A move's id is its number in `searchless`."""
    if vocabulary == "pgn_chars":
        return [*_CHARACTERS]
    import chess

    count, number_of = NUMBERINGS["searchless"]
    spelt = {
        number_of(move, color): chess.Move(move.origin, move.target, move.promotion or None).uci()
        for color in (WHITE, BLACK)
        for move in possible_moves(color)
    }
    return [*(spelt[number] for number in range(count)), _START[vocabulary]]


class GameEncoder:
    """Give each game a start token, and then its moves."""

    def __init__(self, vocabulary: str) -> None:
        self._is_uci, self._tokens = vocabulary == "uci", tokens_of(vocabulary)
        self._start = self._tokens.index(_START[vocabulary])
        self.dtype: np.dtype = np.dtype(np.uint16 if self._is_uci else np.uint8)
        self.choices = {"bos": _START[vocabulary], "bos_id": self._start}

    def encode(self, records: pa.RecordBatch) -> Encoded:
        is_usual = ~is_present(records["start_fen"]) & ~numbers_of(records["chess960"])
        games = Games.of(records if is_usual.all() else records.filter(booleans(is_usual)))
        if self._is_uci:
            offsets, ids = games.offsets, numbers_of(numbered(games, "searchless").values)
        else:
            offsets, text = string_buffers(pc.replace_substring(written(games, "pgn"), ". ", "."))
            id_of = np.zeros(256, np.uint8)
            id_of[[*_CHARACTERS.encode()]] = range(len(_CHARACTERS))
            ids = id_of[text[: offsets[-1]]]
        lengths, sizes = np.zeros(len(records), np.int64), np.diff(offsets)
        lengths[is_usual] = sizes + (sizes > 0)  # A game without moves has no tokens.
        ids = np.insert(ids.astype(self.dtype), offsets[:-1][sizes > 0], self._start)
        others = int((~is_usual).sum())
        return Encoded(ids, lengths, doubts={_OTHER_START: others} if others else {})

    def decode(self, ids: list[int]) -> str:
        known = range(len(self._tokens))
        return (" " * self._is_uci).join(self._tokens[i] if i in known else "?" for i in ids)


def companions(vocabulary: str, format_name: str) -> dict[str, bytes]:
    """Write a tokenizer.json, and for nanoGPT the meta.pkl from which it takes its vocabulary."""
    tokens, is_uci = tokens_of(vocabulary), vocabulary == "uci"
    ids = {token: number for number, token in enumerate(tokens)}
    start = {"id": ids[_START[vocabulary]], "content": _START[vocabulary], "special": True}
    start |= dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    described = {
        "version": "1.0",
        **dict.fromkeys(["truncation", "padding", "normalizer", "post_processor"]),
        "added_tokens": [start] * is_uci,
        "pre_tokenizer": {"type": "WhitespaceSplit"} if is_uci else None,
        "decoder": None if is_uci else {"type": "Fuse"},
        "model": {"type": "WordLevel", "vocab": ids, "unk_token": "<unk>"}
        if is_uci
        else {"type": "BPE", "vocab": ids, "merges": []},
    }
    files = {"tokenizer.json": json.dumps(described).encode()}
    if format_name == "nanogpt":
        # nanoGPT joins the tokens of a sample without spaces.
        itos = {number: token + " " * is_uci for token, number in ids.items()}
        files["meta.pkl"] = pickle.dumps({"vocab_size": len(ids), "stoi": ids, "itos": itos}, 4)
    return files
