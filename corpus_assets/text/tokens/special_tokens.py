"""Keep a document that spells out a special token, such as </s>, from getting its id.

The library's own switch only stops it from looking for added tokens. A model that has them in its
vocabulary too, as Unigram and WordLevel do, still finds them. So they get names that no text has.
"""

from typing import Any


def hide_special_tokens(described: dict[str, Any], prefix: str) -> None:
    """Put a prefix before the special tokens of a parsed tokenizer.json. No id changes."""
    model, added = described["model"], described.get("added_tokens") or []
    # Ordinary text needs a single character, even where that also serves as padding.
    special = {token["content"] for token in added if token["special"] and token["content"][1:]}

    def hidden(piece: str) -> str:
        return prefix + piece if piece in special else piece

    for token in added:
        token["content"] = hidden(token["content"])
    if isinstance(model["vocab"], dict):
        model["vocab"] = {hidden(piece): id_ for piece, id_ in model["vocab"].items()}
    else:
        model["vocab"] = [[hidden(piece), score] for piece, score in model["vocab"]]
    if model.get("unk_token"):
        model["unk_token"] = hidden(model["unk_token"])
    if model.get("merges"):
        pairs = (m.split(" ") if isinstance(m, str) else m for m in model["merges"])
        model["merges"] = [pair for pair in pairs if special.isdisjoint([*pair, "".join(pair)])]
