"""Ranks sentences by how close their meaning is to the first one's, with all-MiniLM-L6-v2.

pip install huggingface_hub 'tokenizers>=1'
python embed.py "How do I bake bread?" "The train is late." "Knead the dough and let it rise."
"""

import sys

import numpy as np
import tarsia
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

REPOSITORY = "Xenova/all-MiniLM-L6-v2"  # 90 MB, downloaded once
LONGEST = 256  # tokens


def embed(sentences: list[str]) -> NDArray[np.float32]:
    """A vector of length 1 for each sentence."""
    model = tarsia.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    encodings = tokenizer.encode_batch(sentences, padding=Padding(), truncation=Truncation(LONGEST))
    ids = np.array([encoding.ids for encoding in encodings])
    mask = np.array([encoding.attention_mask for encoding in encodings])
    tokens = model.run(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))
    sums = (tokens * mask[..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    query, *others = embed(sys.argv[1:])
    for similarity, sentence in sorted(
        zip(others @ query, sys.argv[2:], strict=True), reverse=True
    ):
        print(f"{similarity:6.3f}  {sentence}")
