"""Read what the files beside a tokenizer.json say about chat: templates and named tokens."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corpus_assets.errors import ConfigError, ProgramError
from corpus_assets.text.tokens.end_token import CONFIG, files_beside, settings_in, token_text
from corpus_assets.util.decoding import decode_file
from corpus_assets.util.hashing import digest_of

_TEMPLATE, _TOKEN_MAP, _MODEL = "chat_template.jinja", "special_tokens_map.json", "config.json"
_TOOLS_TEMPLATE = "additional_chat_templates/tool_use.jinja"
BESIDE = (CONFIG, _TEMPLATE, _TOOLS_TEMPLATE, _TOKEN_MAP, _MODEL)
DEFAULT, WITH_TOOLS = "default", "tool_use"  # the names of the templates that `transformers` picks
_Files = Mapping[str, bytes | None]


def named_tokens(files: _Files) -> dict[str, str]:
    """Return the tokens that a template knows by name, such as `bos_token`."""
    if CONFIG not in files:
        raise ConfigError(f"Hugging Face did not give the tokenizer's {CONFIG}.")
    named = dict[str, str]()
    for settings in (settings_in(files, _TOKEN_MAP), settings_in(files, CONFIG)):
        tokens = {key: token_text(own) for key, own in settings.items() if key.endswith("_token")}
        named |= {key: token for key, token in tokens.items() if token}
    return named


def own_templates(files: _Files) -> dict[str, str]:
    """Return the tokenizer's templates by name. Most have just the default one."""
    if files.get(_TEMPLATE):
        saved = {DEFAULT: _TEMPLATE, WITH_TOOLS: _TOOLS_TEMPLATE}
        return {
            key: template_text(name, own) for key, name in saved.items() if (own := files.get(name))
        }
    given: Any = settings_in(files, CONFIG).get("chat_template") or []
    try:
        listed = [{"name": DEFAULT, "template": given}] if isinstance(given, str) else given
        found = {own["name"]: str(own["template"]) for own in listed}
    except (KeyError, TypeError):
        raise ConfigError(f"`chat_template` in the tokenizer's {CONFIG} is no template.") from None
    return {name: found[name] for name in (DEFAULT, WITH_TOOLS) if name in found}


def template_text(name: str, content: bytes) -> str:
    """Decode a template's file."""
    try:
        return decode_file(content)
    except ValueError as error:
        raise ConfigError(f"{name}, {error} Save it as UTF-8.") from None


def _overriding_class(files: _Files) -> list[object]:
    """Name the tokenizer's class with its settings, if it ignores parts of tokenizer.json."""
    config = settings_in(files, CONFIG)
    name = str(config.get("tokenizer_class")).removesuffix("Fast")
    if name == "LlamaTokenizer" and settings_in(files, _MODEL).get("model_type") in (None, "llama"):
        scheme = "always" if config.get("legacy") else "first"
        return [name, "never" if config.get("add_prefix_space") is False else scheme]
    return [name] * (name == "GPT2Tokenizer")


def as_transformers_loads(files: _Files, described: dict[str, Any]) -> dict[str, Any]:
    """Split text into words as `transformers` 5 does, where that is not as tokenizer.json says."""
    steps = (described.get("pre_tokenizer") or {}).get("pretokenizers", [])
    match _overriding_class(files):
        case ["GPT2Tokenizer"] if [step["type"] for step in steps] == ["Digits", "ByteLevel"]:
            return described | {"pre_tokenizer": steps[1]}
        case ["LlamaTokenizer", scheme] if described["model"].get("byte_fallback"):
            spaces = {"replacement": "▁", "prepend_scheme": scheme, "split": False}
            return described | {
                "normalizer": None,
                "pre_tokenizer": {"type": "Metaspace", **spaces},
            }
    return described


def chat_settings(tokenizer: str, uses_template: bool, folder: Path) -> str:
    """Hash for a recipe all that is taken from those files."""
    try:
        files = files_beside(folder, tokenizer, BESIDE)
        templates = own_templates(files) if uses_template else {}
        named = sorted(named_tokens(files).items())
        return digest_of([*named, *sorted(templates.items()), _overriding_class(files)])[:16]
    except ConfigError as error:
        raise ProgramError(str(error)) from None
