import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.special import erf, softmax

from attention_assets.errors import UserError
from attention_assets.language.encoder import DEFAULT_ENCODER, PINNED, Encoder, load_encoder
from attention_assets_tests.encodings import ENCODE

TEXTS = ["tent", "canoe", "two person tent", "c++ for beginners", "günstige flüge", "🙂", "", "word " * 200]


@pytest.fixture(autouse=True)
def _nothing_is_remembered(monkeypatch):
    monkeypatch.setattr(Encoder, "encode", ENCODE)


@pytest.fixture(scope="module")
def model_folder():
    load_encoder(DEFAULT_ENCODER)
    found = huggingface_hub.try_to_load_from_cache(DEFAULT_ENCODER, "config.json", revision=PINNED[DEFAULT_ENCODER])
    return Path(found).parent


def plain_bert(folder, ids):
    """The forward pass in full precision, as the BERT paper gives it."""
    weights, config = load_file(folder / "model.safetensors"), json.loads((folder / "config.json").read_text())

    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    places = {"word": ids, "position": list(range(len(ids))), "token_type": 0}
    x = norm(sum(weights[f"embeddings.{kind}_embeddings.weight"][at] for kind, at in places.items()), "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
        q, k, v = (
            dense(x, f"{layer}.attention.self.{part}").reshape(len(ids), config["num_attention_heads"], -1)
            for part in ("query", "key", "value")
        )
        attention = softmax(np.einsum("ihd,jhd->hij", q, k) / np.sqrt(q.shape[2]), axis=2)
        attended = np.einsum("hij,jhd->ihd", attention, v).reshape(x.shape)
        x = norm(x + dense(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        wide = dense(x, f"{layer}.intermediate.dense")
        x = norm(x + dense(wide * (1 + erf(wide / np.sqrt(2))) / 2, f"{layer}.output.dense"), f"{layer}.output")
    return x.mean(axis=0) / np.linalg.norm(x.mean(axis=0))


def test_its_vectors_are_those_of_the_model_in_full_precision(model_folder):
    encoder = load_encoder(DEFAULT_ENCODER)
    for vector, ids in zip(encoder.encode(TEXTS[:4]), encoder.token_ids(TEXTS), strict=False):
        assert vector @ plain_bert(model_folder, ids) > 0.99


def test_a_vector_depends_on_no_other_text_and_on_no_thread():
    encoder = load_encoder(DEFAULT_ENCODER)
    with ThreadPoolExecutor(3) as pool:
        together = encoder.encode(TEXTS * 60, pool.map)[: len(TEXTS)]
    assert np.array_equal(together, np.vstack([encoder.encode([text]) for text in TEXTS]))


def test_a_model_that_tells_cases_apart_gets_the_case_that_it_knows(model_folder, tmp_path):
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).symlink_to(model_folder / name)
    tokenizer = json.loads((model_folder / "tokenizer.json").read_text(encoding="utf-8"))
    tokenizer["normalizer"]["lowercase"] = False
    tokenizer["model"]["vocab"]["Fahrrad"] = tokenizer["model"]["vocab"].pop("bicycle")
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer), encoding="utf-8")
    [cased], [known] = (
        load_encoder(str(tmp_path)).encode(["red fahrrad"]),
        load_encoder(DEFAULT_ENCODER).encode(["red bicycle"]),
    )
    assert np.array_equal(cased, known)


def test_once_it_is_cached_the_hub_is_not_asked(model_folder, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    assert load_encoder.__wrapped__(DEFAULT_ENCODER).dimensions == 384


def test_a_model_that_cannot_be_had_says_how_to_go_on(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    with pytest.raises(UserError, match=r'some/model could not be downloaded.*a folder.*"none"'):
        load_encoder("some/model")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", '{"model_type": "mpnet"}', "only BERT"),
        ("model.safetensors", "cut off", "model.safetensors cannot be read"),
        ("tokenizer.json", "{", "tokenizer.json cannot be read"),
        ("tokenizer.json", None, "It needs config.json"),
    ],
)
def test_a_folder_that_is_no_usable_model_is_refused(model_folder, tmp_path, file, content, message):
    for path in model_folder.iterdir():
        if path.name != file:
            (tmp_path / path.name).symlink_to(path)
    if content:
        (tmp_path / file).write_text(content)
    with pytest.raises(UserError, match=message):
        load_encoder(str(tmp_path))
