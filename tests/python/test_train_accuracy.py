"""Short versions of `python -m bench.accuracy`."""

import os

import pytest

from bench import accuracy, labelled


@pytest.fixture
def trainer(binary, tmp_path):
    if not labelled.FASHION.is_dir():
        message = "Fashion-MNIST is missing: run scripts/install-packages dataset"
        if os.environ.get("CI"):
            pytest.fail(message, pytrace=False)
        pytest.skip(message)
    return accuracy.Trainer(binary, tmp_path)


def test_a_small_cnn_learns_from_random_weights_and_is_quantised(trainer):
    result = accuracy.train_small_cnn(trainer, epochs=1, count=6000)
    assert result.accuracy > 0.72
    # Rounding may decide a near tie.
    assert result.litert_accuracy == pytest.approx(result.accuracy, abs=2.5 / result.test_images)
    quantised = accuracy.quantize_small_cnn(trainer)
    assert result.litert_accuracy - quantised.litert_accuracy < accuracy.MOST_QUANTISING_LOSS
    assert quantised.accuracy == pytest.approx(quantised.litert_accuracy, abs=0.002)


@pytest.mark.parametrize("model", [accuracy.EMBEDDER, accuracy.QUANTISED])
def test_a_pretrained_model_is_fine_tuned_on_100_images(trainer, corpus, model):
    photos = trainer.folder / "garments"
    labelled.write_garments(photos, test_count=50)
    result = accuracy.fine_tune(trainer, corpus / model, photos, ["--epochs", "3"])
    assert result.accuracy > 0.5
    assert result.litert_accuracy == pytest.approx(result.accuracy, abs=2.5 / result.test_images)
