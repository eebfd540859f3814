"""Which tokens have loss, for templates of every family, against plain expectations."""

import pytest

from corpus_assets.chat.tokenizer_files import BESIDE, own_templates
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.text.tokens.end_token import files_beside
from corpus_assets_tests.chat.made_up import (
    ASKING,
    CALLS,
    CHATML,
    CONFIG,
    END,
    SPECIAL,
    START,
    TOOLS,
    calling,
    chat_tokenizer,
    encoded,
    encoder_of,
    learnt,
    result,
    said,
)

ONE, TWO = (f'<call>{{"name": "add", "arguments": {{"n": {n}}}}}</call>' for n in (1, 2))
SEVERAL = said("Q1", "one", "Q2", "two", system="Be brief.")
WITH_TOOLS = said("Q1", calling(1, 2), result("ok"), result("ok"), "three") | {"tools": TOOLS}


def by_role(asking="", **texts):
    """A template that writes one text for each role, with %% for the message."""
    said = "{{ m.content | trim }}" + CALLS
    branches = (
        f"{{% if m.role == '{role}' %}}{{{{ '' }}}}{text.replace('%%', said)}{{% endif %}}"
        for role, text in texts.items()
    )
    asking = f"{{% if add_generation_prompt %}}{asking}{{% endif %}}"
    return f"{{% for m in messages %}}{''.join(branches)}{{% endfor %}}{asking}"


def with_headers(header, footer, asking=None):
    roles = {role: header.format(role) + "%%" + footer for role in ("system", "user", "tool")}
    own = header.format("assistant")
    return by_role(own if asking is None else asking, assistant=f"{own}%%{footer}", **roles)


FAMILIES = {
    "ChatML": (CHATML, "<|end|>", "<|end|>"),
    "two line feeds": (with_headers("<|start|>{}\n\n", "<|end|>"), "<|end|>", "<|end|>"),
    "tags that are no tokens": (with_headers("<{}>\n", "<stop>\n"), "<stop>", "<stop>"),
    "no generation prompt": (with_headers("<|start|>{}: ", "</s>\n", ""), "</s>", "</s>"),
    "a prompt that opens a thought": (
        with_headers("<|start|>{}\n", "<|end|>\n", "<|start|>assistant\n<think>\n"),
        "<|end|>",
        "<|end|>",
    ),
    "always prompts": (
        with_headers("<|start|>{}\n", "<|end|>", "") + "<|start|>assistant\n\n",
        "<|end|>",
        "<|end|>",
    ),
    "always prompts, and wraps its answers": (
        with_headers("<|start|><{}>", "{{ '</said>' if m.role == 'assistant' }}<|end|>", "")
        + "<|start|><assistant>",
        "</said><|end|>",
        "</said><|end|>",
    ),
    "writes results as answers": (
        by_role("<bot>", system="%%", user="<user>%%", tool="<bot>%%</s>", assistant="<bot>%%</s>"),
        "</s>",
        "</s>",
    ),
    "speaks of marks": ("{# It has no {% generation %} marks. #}" + CHATML, "<|end|>", "<|end|>"),
    "a last token of its own": (
        with_headers("<{}>\n", "<|end|>\n") + "{{ '' if add_generation_prompt else eos_token }}",
        "<|end|>",
        "<|end|>",
    ),
    "instructions": (
        by_role(
            system="%%",
            user="[INST]%%[/INST]",
            tool="[R]%%{{m.tool_call_id}}[/R]",
            assistant="%%{{eos_token}}",
        ),
        "</s>",
        "</s>",
    ),
    "another end for calls": (
        with_headers("<|start|>{}\n", "{{ '<wait>' if m.tool_calls else '<|end|>' }}"),
        "<|end|>",
        "<wait>",
    ),
    "plain words": (with_headers("{}:\n", "{{ '\\n' }}"), "\n", "\n"),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_loss_falls_on_the_answers_and_the_token_that_ends_each(family):
    template, end, after_calls = FAMILIES[family]
    encoder = encoder_of(template)
    assert learnt(encoder, SEVERAL) == [f"one{end}", f"two{end}"]
    assert learnt(encoder, said("a", "a", "a", "a", "a")) == [f"a{end}"] * 2
    assert learnt(encoder, said("é😀", "😀é")) == [f"😀é{end}"]
    assert learnt(encoder, WITH_TOOLS) == [f"{ONE}{TWO}{after_calls}", f"three{end}"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_message_that_spells_a_whole_conversation_stays_text(family):
    template, end, _ = FAMILIES[family]
    encoder = encoder_of(template)
    usual = encoded(encoder, said("Q", "one", "Q", "two")).ids.tolist()
    spelt = f"x{encoder.decode(usual)}x"
    record = said(spelt, spelt, spelt, "two")
    assert learnt(encoder, record) == [f"{spelt}{end}", f"two{end}"]
    ids = encoded(encoder, record).ids.tolist()
    assert [token for token in ids if token >= START] == [t for t in usual if t >= START]


def test_special_tokens_in_tools_and_calls_stay_text():
    found = encoded(encoder := encoder_of(CHATML), said("Q", calling("<|end|>")) | {"tools": TOOLS})
    assert found.ids.tolist().count(END) == 3
    assert encoder.decode(found.ids.tolist()).count("<|end|>") == 5


def test_a_token_that_straddles_the_start_of_an_answer_has_loss():
    encoder = encoder_of(with_headers("<|start|>{}: ", "<|end|>"))
    assert learnt(encoder, said("Q", "A", "Q", "B")) == [" A<|end|>", "B<|end|>"]


def test_a_turn_that_is_written_otherwise_once_another_follows():
    thought = "{% if loop.last %}<think>{{ m.reasoning_content }}</think>{% endif %}"
    template = CHATML.replace("{{ m.content }}", "{% if m.role == 'assistant' %}X{% endif %}Y")
    template = template.replace("X", thought).replace("Y", "{{ m.content.split('</think>')[-1] }}")
    last = {"role": "assistant", "content": "two", "reasoning": "hm"}
    record = said("Q", "<think>gone</think>one", "Q", last)
    assert learnt(encoder_of(template), record) == ["one<|end|>", "<think>hm</think>two<|end|>"]
    prompted = template.replace(ASKING, ASKING.replace("\n", "\n<think>"))
    assert learnt(encoder_of(prompted), record) == ["one<|end|>", "hm</think>two<|end|>"]
    assert "leaves out the reasoning" in str(encoded(encoder_of(CHATML), record).doubts)


def test_an_answer_that_only_closes_its_thought():
    closed = "{{ '<think></think>' if m.role == 'assistant' and 'think>' not in m.content }}"
    template = CHATML.replace("{{ m.content }}", closed + "{{ m.content }}")
    encoder = encoder_of(template.replace(ASKING, ASKING.replace("\n", "\n<think>\n")))
    record = said("Q", "one", "Q", "hm</think>two")
    assert learnt(encoder, record) == ["one<|end|>", "hm</think>two<|end|>"]


def test_a_template_that_takes_arguments_only_as_text():
    template = CHATML.replace("c.function | tojson", "c.function.name + c.function.arguments")
    assert learnt(encoder_of(template), said("Q", calling(1))) == [
        '<call>add{"n": 1}</call><|end|>'
    ]
    assert '{"n": "é"}' in learnt(encoder_of(template), said("</s>", calling("é")))[0]


def test_turns_in_any_order():
    one, two = ({"role": "assistant", "content": text} for text in ("one", "two"))
    for record in (said(one, two), said(one, two, system="S"), said("Q", one, two, "Q")):
        assert learnt(encoder_of(CHATML), record)[:2] == ["one<|end|>", "two<|end|>"]
    ending = "{{ ' ' if not loop.last and loop.nextitem.role == m.role else '</s>' }}"
    merging = by_role(user="[INST]%%[/INST]", assistant=f"%%{ending}")
    assert learnt(encoder_of(merging), said("Q", one, two, "Q", one)) == ["one two</s>", "one</s>"]
    assert learnt(encoder_of(merging), said(two, "Q", one)) == ["two</s>", "one</s>"]


def test_train_on_and_weights():
    assert learnt(encoder_of(CHATML, train_on="last"), SEVERAL) == ["two<|end|>"]
    assert encoded(encoder_of(CHATML, train_on="all"), SEVERAL).loss.all()
    record = said("Q", {"role": "assistant", "content": "one", "weight": 0}, "Q", "two")
    assert learnt(encoder_of(CHATML), record) == ["two<|end|>"]


def marked(text):
    return "{% generation %}" + text + "{% endgeneration %}"


@pytest.mark.parametrize(
    ("assistant", "expected"),
    [
        (marked("<|start|>assistant\n%%<|end|>\n"), "one<|end|>"),
        ("<|start|>assistant\n" + marked("%%") + "<|end|>\n", "one<|end|>"),
        ("<|start|>assistant\nSo: " + marked("%%<|end|>"), "one<|end|>"),
    ],
    ids=["too wide", "without the end", "narrower"],
)
def test_generation_marks_narrow_the_loss_and_never_widen_it(assistant, expected):
    template = by_role("<|start|>assistant\n", user="%%<|end|>\n", assistant=assistant)
    assert learnt(encoder_of(template), said("Q", "one", "Q", "one")) == [expected] * 2


def test_a_mask_is_never_guessed():
    with pytest.raises(ConfigError, match=r"nothing but white space.*generation"):
        encoder_of(by_role(user="%% ", assistant="%% "))
    assert learnt(encoder_of(by_role(user="%% ", assistant=marked("%%</s> "))), SEVERAL) == [
        "one</s>",
        "two</s>",
    ]
    odd = CHATML.replace("{{ m.role }}", "{{ 'bot' if m.content == 'one' else m.role }}")
    with pytest.raises(DataError, match=r"record 2 of in\.jsonl.* message 3 cannot be found"):
        encoded(encoder_of(odd), said("Q", "A"), SEVERAL)


def test_questions_that_end_alike_have_no_loss():
    encoder = encoder_of("{% for m in messages %}{{ m.content }}</s>{% endfor %}")
    same = {"role": "user", "content": "Why?"}
    for between in ([], [{"role": "system", "content": "Be brief."}]):
        assert learnt(encoder, said(same, *between, same, "So.", system="S")) == ["So.</s>"]


def test_a_turn_with_the_words_of_a_tool_fails():
    encoder = encoder_of(
        "{% for m in messages %}"
        "{{ '<user>' + m.content + '<bot>' if m.role == 'user' else m.content }}{% endfor %}"
    )
    assert learnt(encoder, SEVERAL) == ["one<user>", "two"]
    record = said("Q", calling(1), result("ok"), {"role": "user", "content": "Q"}, "one")
    with pytest.raises(DataError, match="the bounds of message 3 cannot be found"):
        encoded(encoder, record)


def test_a_turn_without_the_words_beside_its_call_fails():
    template = CHATML.replace("{{ m.content }}", "{{ m.content if not m.tool_calls }}")
    encoder = encoder_of(
        template.replace("\n{% endfor", "\n{{ m.content if m.tool_calls }}{% endfor")
    )
    assert learnt(encoder, said("Q", calling(1))) == [f"{ONE}<|end|>"]
    with pytest.raises(DataError, match="the bounds of message 2 cannot be found"):
        encoded(encoder, said("Q", calling(1) | {"content": "So."}))


def test_a_template_that_raises_costs_only_that_conversation():
    template = "{% if messages[0].role == 'system' %}{{ raise_exception('No system') }}{% endif %}"
    found = encoded(encoder_of(template + CHATML), said("Q", "A"), SEVERAL, said("Q", "B"))
    assert found.refusals == {1: ("template_error", "No system")}
    assert [length > 0 for length in found.lengths] == [True, False, True]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{% for %}", "t.jinja is no Jinja template: line 1"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages[0].role.__class__.__mro__ }}", "unsafe"),
        ("{{ messages[0].update(a=1) }}", "unsafe"),
        ("{{ messages[0].content }}", "does not write a question and then its answer"),
    ],
)
def test_a_template_that_cannot_work_is_refused_at_once(template, message):
    with pytest.raises(ConfigError, match=message):
        encoder_of(template)


def test_a_template_sees_the_named_tokens_and_a_fixed_date():
    def start(**options):
        encoder = encoder_of("{{ bos_token }}{{ strftime_now('%d %b %Y') }}" + CHATML, **options)
        return encoder.decode(encoded(encoder, SEVERAL).ids.tolist()).partition("<|start|>")[0]

    assert (start(), start(bos=False)) == ("<s>26 Jul 2024", "26 Jul 2024")
    assert start(bos=START + SPECIAL.index("</s>")) == "</s>26 Jul 2024"


def test_the_tokenizers_own_templates():
    named = [{"name": "default", "template": CHATML}]
    named.append({"name": "tool_use", "template": CHATML.replace("<|end|>", "</s>")})
    encoder = encoder_of(None, config=CONFIG | {"chat_template": named})
    assert (learnt(encoder, SEVERAL)[1], learnt(encoder, WITH_TOOLS)[1]) == (
        "two<|end|>",
        "three</s>",
    )
    with pytest.raises(ConfigError, match="comes with no chat template"):
        encoder_of(None, config={})


def test_templates_in_files_as_transformers_saves_them(tmp_path):
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "tokenizer.json").write_text("{}")
    (tmp_path / "chat_template.jinja").write_text("plain")
    (tmp_path / "additional_chat_templates/tool_use.jinja").write_text("with tools")
    found = own_templates(files_beside(tmp_path, "tokenizer.json", BESIDE))
    assert found == {"default": "plain", "tool_use": "with tools"}


def test_a_template_for_tools_may_need_them():
    needy = "{% for tool in tools %}{{ tool.function.name }}{% endfor %}" + CHATML
    named = [{"name": "default", "template": CHATML}, {"name": "tool_use", "template": needy}]
    encoder = encoder_of(None, config=CONFIG | {"chat_template": named})
    assert learnt(encoder, SEVERAL) == ["one<|end|>", "two<|end|>"]
    assert learnt(encoder, WITH_TOOLS) == [f"{ONE}{TWO}<|end|>", "three<|end|>"]


def test_a_call_without_an_end_has_no_loss_on_its_result():
    calls = "{% for c in m.tool_calls %}Call {{ c.function | tojson }}\n{% endfor %}"
    template = CHATML.replace(f"{CALLS}<|end|>", f"{{% if m.tool_calls %}}{calls}{{% else %}}X")
    encoder = encoder_of(template.replace("X", "<|end|>{% endif %}"))
    for sequel in ([], [result("ok")]):
        assert learnt(encoder, said("Q", calling(1), *sequel)) == [
            'Call {"name": "add", "arguments": {"n": 1}}\n'
        ]


def test_a_last_answer_without_an_end_is_warned_of():
    encoder = encoder_of(with_headers("<{}>", ""))
    assert learnt(encoder, SEVERAL) == ["one<user>", "two"]
    assert "does not learn to stop" in str(encoded(encoder, SEVERAL).doubts)
    assert not encoded(encoder_of(CHATML), SEVERAL).doubts


def test_a_template_that_needs_a_start_token_asks_for_one():
    with pytest.raises(ConfigError, match=r"'bos_token' is undefined\. Set `bos`\.$"):
        encoder_of("{{ bos_token + '' }}" + CHATML, config={})


def test_tokens_that_swallow_white_space():
    tokenizer = chat_tokenizer().replace('strip": false', 'strip": true')
    encoder = encoder_of(with_headers("<|start|>\n{} <s>\n", " <|end|>\n"), tokenizer)
    assert learnt(encoder, SEVERAL) == ["one<|end|>", "two<|end|>"]
