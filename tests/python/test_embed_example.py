"""examples/embed.py, beside ONNX Runtime on one unpadded sentence at a time."""

import runpy
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from tarsia.versus.onnx_peer import expected_outputs
from tokenizers import Tokenizer

from bench.onnx_models import MINILM, downloaded

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "embed.py"
QUERY = "How do I bake bread?"
RELATED = "Knead the dough, let it rise, and put it in a hot oven."
OTHERS = ["The train is late.", "Owls hunt at night, and sleep by day."]


def embedding(sentence):
    tokenizer = Tokenizer.from_file(str(downloaded(MINILM, "tokenizer.json"))).compile()
    ids = np.array([tokenizer.encode(sentence, padding=None).ids], np.int64)
    values = [ids, np.ones_like(ids), np.zeros_like(ids)]
    (tokens,) = expected_outputs(downloaded(MINILM, "onnx/model.onnx"), values)
    mean = tokens[0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def test_sentences_are_ranked_by_meaning(monkeypatch, capsys):
    # The same files, from the folder that the other tests have filled.
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *names: str(downloaded(*names)))
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), QUERY, *OTHERS, RELATED])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    rows = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()]
    found = {sentence: float(similarity) for similarity, sentence in rows}
    assert next(iter(found)) == RELATED
    query = embedding(QUERY)
    expected = {sentence: embedding(sentence) @ query for sentence in [RELATED, *OTHERS]}
    assert found == pytest.approx(expected, abs=1e-3)
