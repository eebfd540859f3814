"""What the tests ask of `transformers` and TRL, in a process that has their version of tokenizers.

It takes a function's name and its arguments as JSON on stdin, and prints the result as JSON.
"""

import json
import os
import subprocess
import sys
from datetime import datetime
from types import SimpleNamespace


def run(*command, given=None):
    """Run Python with the packages that `make` puts into TRL_PACKAGES."""
    path = os.pathsep.join([os.environ["TRL_PACKAGES"], os.environ.get("PYTHONPATH", "")])
    ran = subprocess.run(
        [sys.executable, *map(str, command)],
        input=json.dumps(given),
        env=os.environ | {"PYTHONPATH": path, "HF_DATASETS_CACHE": os.path.abspath("datasets")},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def ask(function, *arguments):
    return json.loads(run(__file__, given=[function.__name__, *arguments]).splitlines()[-1])


def tokenized(model, templates, records):
    """For each template and record: the ids and the mask, or the template's error message."""
    from transformers import AutoTokenizer
    from transformers.utils import chat_template_utils

    chat_template_utils.datetime = SimpleNamespace(now=lambda: datetime(2024, 7, 26))
    tokenizer = AutoTokenizer.from_pretrained(model)

    def one(template, record):
        has_marks = "endgeneration" in (template or "")
        options = {"chat_template": template, "return_assistant_tokens_mask": has_marks}
        try:
            found = tokenizer.apply_chat_template(
                record["messages"], record.get("tools"), **options
            )
        except Exception as error:
            return str(error)
        return found["input_ids"], found.get("assistant_masks")

    return [[one(template, record) for record in records] for template in templates]


def trained():
    """Save a tiny model in `model`, and have TRL's trainers take a step on each export."""
    import datasets
    import torch
    import transformers
    import trl

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(vocab_size=264, num_attention_heads=2, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained("model")
    found = {}
    for export, trainer, settings in [
        ("tokens", trl.SFTTrainer, trl.SFTConfig),
        ("conversations", trl.SFTTrainer, trl.SFTConfig),
        ("pairs", trl.DPOTrainer, trl.DPOConfig),
    ]:
        rows = datasets.load_dataset(export)["train"]
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained("model")
        own = settings("run", max_steps=1, max_length=None, use_cpu=True, bf16=False, report_to=[])
        trainer = trainer("model", args=own, train_dataset=rows, processing_class=tokenizer)
        batch = trainer.data_collator([trainer.train_dataset[0]])
        found[export] = {key: torch.as_tensor(values).tolist() for key, values in batch.items()}
        found[export]["loss"] = trainer.train().training_loss
    found["tokens"]["attends across"] = attends_across(found["tokens"])
    return found


def attends_across(batch):
    """Whether a row's first token changes its last logits: with `position_ids`, and without."""
    import torch
    from transformers import AutoModelForCausalLM

    model, ids = AutoModelForCausalLM.from_pretrained("model"), torch.tensor(batch["input_ids"])
    other = ids.index_fill(1, torch.tensor(0), 7)
    return [
        not torch.equal(
            *(model(own, position_ids=given, use_cache=False).logits[0, -1] for own in (ids, other))
        )
        for given in (torch.tensor(batch["position_ids"]), None)
    ]


if __name__ == "__main__":
    name, *arguments = json.load(sys.stdin)
    print(json.dumps(globals()[name](*arguments)))
