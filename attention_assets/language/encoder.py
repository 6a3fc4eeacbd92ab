"""The pretrained text encoder: fetched once, kept in the user's cache, and run on this machine's processor."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from attention_assets.errors import UserError
from attention_assets.wordnet.cache import cached_arrays, cached_bytes
from attention_assets.wordnet.lexicon import load_lexicon

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PINNED = {
    DEFAULT_ENCODER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL_ENCODER: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
MODEL_FILES = ["config.json", "tokenizer.json", "model.safetensors"]
MOST_TOKENS = 32
BATCH_TOKENS = 512
"""Few enough that a layer's states stay in the processor's cache."""

_WAYS_ON = 'Under [vectors] in attention.toml, `encoder` also takes a folder that holds the model, or "none".'


class Encoder:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._key = _digest(folder)
        graph = cached_bytes(f"encoder-{self._key}", lambda: _convert(folder))
        self.dimensions: int = _config(folder)["hidden_size"]
        self._remembered: dict[str, tuple[list[str], np.ndarray]] = {}
        with _reading(folder / "tokenizer.json") as file:
            self._tokenizer = Tokenizer.from_file(str(file)).compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def encode(self, texts: Sequence[str], spread: Callable[..., Iterator[Any]] = map) -> np.ndarray:
        """A unit vector for each text, the mean of its tokens' states. It does not depend on the other texts."""
        ids = self.token_ids(self.recased(texts))
        lengths = np.array([len(tokens) for tokens in ids], int)
        batches = [
            batch
            for length in np.unique(lengths)
            for rows in [np.flatnonzero(lengths == length)]
            for batch in np.array_split(rows, -(-len(rows) * length // BATCH_TOKENS))
        ]

        def run(rows: np.ndarray) -> np.ndarray:
            [states] = self._session.run(None, {"ids": np.array([ids[row] for row in rows], np.int64)})
            return states.sum(axis=1)

        vectors = np.empty((len(ids), self.dimensions), np.float32)
        for rows, sums in zip(batches, spread(run, batches), strict=True):
            vectors[rows] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return vectors

    def remembered(self, name: str, choose: Callable[["Encoder"], list[str]]) -> tuple[list[str], np.ndarray]:
        """Texts that every build needs, and their vectors. They are chosen and encoded once on a machine.

        `name` must change whenever the choice does.
        """

        def make() -> dict[str, np.ndarray]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                vectors = self.encode(texts := choose(self), pool.map)
            return {"texts": np.array(texts), "vectors": vectors.astype(np.float16)}

        if name not in self._remembered:
            stored = cached_arrays(f"{name}-{self._key}", make)
            self._remembered[name] = stored["texts"].tolist(), stored["vectors"].astype(np.float32)
        return self._remembered[name]

    def recased(self, texts: Sequence[str]) -> Sequence[str]:
        """With a capital on each word that then takes fewer tokens: a model may know `Fahrrad` and not `fahrrad`."""
        if self.token_ids(["A"]) == self.token_ids(["a"]):
            return texts
        words = list({word for text in texts for word in text.split()})
        capitals = [word[0].upper() + word[1:] for word in words]
        forms = zip(words, capitals, self.token_ids(words), self.token_ids(capitals), strict=True)
        better = {word: capital for word, capital, ids, fewer in forms if len(fewer) < len(ids)}
        return [" ".join(better.get(word, word) for word in text.split()) for text in texts]

    def pieces(self) -> list[str]:
        """The model's vocabulary, which lists common words before rare ones."""
        return [piece for piece, _ in sorted(self._tokenizer.get_vocab().items(), key=itemgetter(1))]

    def token_ids(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = (self._tokenizer.encode(text, padding=None, truncation=None).ids for text in texts)
        return [list(ids) if len(ids) <= MOST_TOKENS else [*ids[: MOST_TOKENS - 1], ids[-1]] for ids in encodings]


@cache
def load_encoder(name: str) -> Encoder:
    """`name` is a folder, or a model on the Hugging Face hub, with `@revision` after it if wanted."""
    folder = Path(name) if Path(name).is_absolute() else _download(name)
    try:
        return Encoder(folder)
    except (OSError, ValueError, KeyError) as error:
        needs = f"It needs {', '.join(MODEL_FILES)}."
        raise UserError(f"The encoder {name} cannot be used: {error}. {needs} {_WAYS_ON}") from None


def encoder_source(setting: str, root: Path) -> str:
    """What to load for a setting: a folder, which may be given from `root`, or else a model on the hub."""
    folder = root / Path(setting).expanduser()
    return str(folder) if folder.is_dir() or setting.startswith((".", "/", "~")) else setting


def pinned(name: str) -> str:
    """With the revision that is used, where this package names one."""
    return f"{name}@{PINNED[name]}" if name in PINNED else name


def _download(name: str) -> Path:
    """The cache comes first, so the hub is asked once, and an unpinned model stays as it first came."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    model, _, revision = pinned(name).partition("@")
    try:
        for file in MODEL_FILES:
            path = try_to_load_from_cache(model, file, revision=revision or None)
            if not isinstance(path, str):
                path = hf_hub_download(model, file, revision=revision or None)
    except Exception as error:
        # The hub's client raises errors of its own, of its HTTP library and of the file system.
        raise UserError(
            f"The encoder {model} could not be downloaded ({type(error).__name__} for {file}). Check its name, and"
            f" run again where huggingface.co can be reached; that is needed only once. {_WAYS_ON}"
        ) from None
    return Path(str(path)).parent


def _digest(folder: Path) -> str:
    """Of this code, and of where the model's files are and when they were written."""
    files = [(folder / name).resolve() for name in MODEL_FILES]
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    code = Path(__file__).read_bytes() + Path(__file__).with_name("bert.py").read_bytes()
    return hashlib.sha256(code + repr(stamps).encode()).hexdigest()[:16]


def _config(folder: Path) -> dict[str, Any]:
    with _reading(folder / "config.json") as file:
        return dict(json.loads(file.read_text(encoding="utf-8")))


def _convert(folder: Path) -> bytes:
    """Runs again whenever one of the model's files has been written to, so this is where they are checked."""
    from safetensors.numpy import load_file

    from attention_assets.language.bert import bert_graph

    for name in MODEL_FILES:
        with _reading(folder / name) as file:
            _check_download(file)
    config = _config(folder)
    if config.get("model_type") != "bert" or config.get("hidden_act") != "gelu":
        raise ValueError(f"it is a `{config.get('model_type')}` model, and only BERT models are supported")
    with _reading(folder / "model.safetensors") as file:
        weights = load_file(file)
    return bert_graph(config, weights)


def _check_download(file: Path) -> None:
    """The hub's cache names a file by its SHA-256, or if it is small by its hash in git."""
    if file.parent.name == "blobs" and re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", file.name):
        with file.open("rb") as content:
            start = hashlib.sha256() if len(file.name) == 64 else hashlib.sha1(b"blob %d\0" % file.stat().st_size)
            if hashlib.file_digest(content, lambda: start).hexdigest() != file.name:
                raise ValueError("its checksum is wrong")


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    """Yields the file itself. In the hub's cache `path` is a link, and deleting that would mend nothing."""
    file = path.resolve()
    try:
        yield file
    except OSError:
        raise
    except Exception as error:
        # Each format's library has errors of its own.
        raise UserError(
            f"The encoder's file {file} cannot be read ({error}); if it was downloaded, delete it and run again,"
            " and otherwise put a whole copy in its place."
        ) from None


WHOLE_WORDS = 24_000
NOUNS = 16_000
THINGS = {"animal", "artifact", "body", "food", "plant", "state", "substance"}
"""The kinds of noun that people search for by rare words."""


def general_words(encoder: Encoder) -> tuple[list[str], np.ndarray]:
    """The words that the encoder knows whole, then the nouns that it spells in the fewest pieces; and their vectors."""
    return encoder.remembered("general-words", _choose)


def _choose(encoder: Encoder) -> list[str]:
    pieces = list(dict.fromkeys(filter(_is_plain, (piece.removeprefix("▁") for piece in encoder.pieces()))))
    pieces, lexicon = pieces[: 2 * WHOLE_WORDS], load_lexicon()
    # A whole word is one token between the two that open and close a text.
    whole = [word for word, ids in zip(pieces, encoder.token_ids(pieces), strict=True) if len(ids) == 3][:WHOLE_WORDS]
    things = (number for number, name in enumerate(lexicon.lexnames) if name.removeprefix("noun.") in THINGS)
    nouns = sorted({word for number in things for word in lexicon.lemmas(number) if _is_plain(word)} - set(whole))
    ranked = sorted(zip(map(len, encoder.token_ids(nouns)), nouns, strict=True))
    return whole + [noun for _, noun in ranked[:NOUNS]]


def _is_plain(word: str) -> bool:
    return len(word) > 2 and word.isalpha() and word.islower()
