"""Keep a document that spells out a special token, such as </s>, from getting its id.

The library's own switch only stops the search for added tokens. A Unigram or WordLevel model has
the special tokens in its vocabulary too, and still finds them. So they get names that no text has.
"""

from typing import Any


def special_tokens(described: dict[str, Any]) -> set[str]:
    """List the special tokens, but those of one character, which ordinary text needs too."""
    added = described.get("added_tokens") or []
    return {token["content"] for token in added if token["special"] and token["content"][1:]}


def hide_special_tokens(described: dict[str, Any], prefix: str) -> None:
    """Put a prefix before the special tokens of a parsed tokenizer.json. No id changes."""
    model, added = described["model"], described.get("added_tokens") or []
    special = special_tokens(described)

    def hidden(piece: str) -> str:
        return prefix + piece if piece in special else piece

    for token in (token for token in added if token["content"] in special):
        token |= {"content": hidden(token["content"]), "normalized": False, "single_word": False}
    if isinstance(model["vocab"], dict):
        model["vocab"] = {hidden(piece): id_ for piece, id_ in model["vocab"].items()}
    else:
        model["vocab"] = [[hidden(piece), score] for piece, score in model["vocab"]]
    if model.get("unk_token"):
        model["unk_token"] = hidden(model["unk_token"])
    if model.get("merges"):
        pairs = (m.split(" ") if isinstance(m, str) else m for m in model["merges"])
        model["merges"] = [pair for pair in pairs if special.isdisjoint([*pair, "".join(pair)])]
