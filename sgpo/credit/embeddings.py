"""Unit vectors for texts: from `models.embedding`, or else from a small model on this machine."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from sgpo.common.text import printable, trim
from sgpo.errors import InputError
from sgpo.models.failures import Rejected
from sgpo.models.meter import Meter
from sgpo.models.protocols.chat import EMBEDDINGS
from sgpo.models.usage import UsageScope

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"  # Sentence-BERT, as ONNX
BATCH, CHARACTERS, TOKENS = 32, 2_000, 256


def embed(texts: Sequence[str], meter: Meter | None) -> np.ndarray:
    """Return one unit vector for each text, or raise `InputError` if the model gives none."""
    distinct, vectors = list(dict.fromkeys(texts)), list[Any]()
    for start in range(0, len(distinct), BATCH):
        batch = [
            printable(trim(t, CHARACTERS)).strip() or "." for t in distinct[start : start + BATCH]
        ]
        if meter:
            vectors += _embed_remotely(batch, meter)
        else:
            vectors += list(_embed_locally(batch))
    by_text = dict(zip(distinct, vectors, strict=True))
    table = np.array([by_text[text] for text in texts], dtype=float)
    return np.asarray(table / np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-12))


def _embed_remotely(texts: list[str], meter: Meter) -> list[Any]:
    advice = "Name an embedding model in [models.embedding]."
    try:
        rows = meter.send_own(EMBEDDINGS, {"input": texts}, UsageScope("credit", "embedding"))[
            "data"
        ]
    except Rejected as error:
        raise InputError(f"{meter.config.name} gave no embeddings: {error} {advice}") from None
    if len(rows) != len(texts):
        raise InputError(
            f"{meter.config.name} embedded {len(rows)} texts of {len(texts)}. {advice}"
        )
    return [row["embedding"] for row in rows]


def _embed_locally(texts: list[str]) -> np.ndarray:
    tokenizer, model = _local_model()
    encoded = tokenizer.encode_batch(texts)
    ids, mask = np.array([e.ids for e in encoded]), np.array([e.attention_mask for e in encoded])
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    return np.asarray((model.run(None, inputs)[0] * mask[..., None]).sum(axis=1))


@cache
def _local_model() -> tuple[Any, Any]:
    import onnxruntime  # noqa: PLC0415 - optional
    from huggingface_hub import hf_hub_download  # noqa: PLC0415
    from tokenizers import Tokenizer  # noqa: PLC0415

    try:
        words, weights = (
            hf_hub_download(LOCAL_MODEL, f) for f in ("tokenizer.json", "onnx/model.onnx")
        )
    except Exception as error:  # its errors and its HTTP client's share no base class
        raise InputError(
            f"{LOCAL_MODEL} could not be fetched from Hugging Face: {trim(str(error), 300)} "
            "Try again with a network, or add [models.embedding]."
        ) from None
    tokenizer = Tokenizer.from_file(words)
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding()
    return tokenizer, onnxruntime.InferenceSession(weights, providers=["CPUExecutionProvider"])
