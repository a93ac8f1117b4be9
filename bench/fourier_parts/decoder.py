"""Fine-tunes a causal language model with the Trainer, and loads the saved adapter into a fresh copy."""

import argparse
import random
import tempfile

import transformers

from burnish import fourier
from fourier_parts import read_labelled

HELD_OUT = 128
BATCH = 8


def main(arguments: argparse.Namespace) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    tokenizer.pad_token = tokenizer.eos_token
    texts = sorted({text for _, text in read_labelled(arguments.file)})
    rows = [tokenizer(text) for text in random.Random(0).sample(texts, HELD_OUT + BATCH * arguments.steps)]

    def pretrained() -> transformers.PreTrainedModel:
        return transformers.AutoModelForCausalLM.from_pretrained(arguments.model)

    with tempfile.TemporaryDirectory() as folder:
        options = {"per_device_train_batch_size": BATCH, "save_strategy": "no", "disable_tqdm": True}
        settings = transformers.TrainingArguments(folder, max_steps=arguments.steps, learning_rate=3e-3, **options)
        collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)

        def trainer(model: transformers.PreTrainedModel) -> transformers.Trainer:
            return transformers.Trainer(model, settings, collator, rows[HELD_OUT:], rows[:HELD_OUT])

        tuning = trainer(fourier.apply(pretrained(), "c_attn"))
        before = tuning.evaluate()["eval_loss"]
        tuning.train()
        after = tuning.evaluate()["eval_loss"]
        fourier.save(tuning.model, folder)
        loaded = trainer(fourier.load(pretrained(), folder)).evaluate()["eval_loss"]
    print(f"{tuning.get_num_trainable_parameters():,} parameters, {arguments.steps} steps of {BATCH} texts")
    print(f"Held-out loss: {before:.4f} before, {after:.4f} after, {loaded:.4f} saved and loaded")
