"""Loads exports in Hugging Face `datasets`, and has TRL take one step on sft and preference.

It needs trl, which sgpo does not install: uv run --with trl scripts/train_one_step.py FOLDER
"""

import sys
import tempfile

from datasets import load_dataset
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"  # of the tokenizer; the weights are random
TINY = {
    "hidden_size": 32,
    "head_dim": 16,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
}
ONE_STEP = {"max_steps": 1, "per_device_train_batch_size": 2, "use_cpu": True, "bf16": False}


def main(folder: str) -> None:
    tokenizer, shape = (
        AutoTokenizer.from_pretrained(SOURCE),
        AutoConfig.from_pretrained(SOURCE, **TINY),
    )
    for form in ("sft", "preference", "steps"):
        rows = load_dataset("json", data_files=f"{folder}/{form}.jsonl", split="train")
        print(f"{form}: {len(rows):,} rows of {', '.join(rows.column_names)}")
        if form == "steps":
            continue
        model, reference = (AutoModelForCausalLM.from_config(shape).float() for _ in range(2))
        data = {"train_dataset": rows.take(min(len(rows), 64)), "processing_class": tokenizer}
        with tempfile.TemporaryDirectory() as output:
            if form == "sft":
                trainer = SFTTrainer(model, SFTConfig(output, **ONE_STEP), **data)
            else:
                trainer = DPOTrainer(model, reference, DPOConfig(output, **ONE_STEP), **data)
            print(f"{form}: one step, with a loss of {trainer.train().training_loss:.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
