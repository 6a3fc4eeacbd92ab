"""The pretrained text encoder: fetched once, converted to ONNX, cached, and run on this machine's processor."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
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
"""A longer text is cut off."""
BATCH_TOKENS = 512
"""A batch has about so many tokens, few enough that a layer's states stay in the processor's cache."""

_WAYS_ON = 'Under [vectors] in attention.toml, `encoder` also takes a folder that holds the model, or "none".'

WHOLE_WORDS, NOUNS = 24_000, 16_000
"""The general words are so many of the encoder's own words, and so many of WordNet's nouns."""
THINGS = {"animal", "artifact", "body", "food", "plant", "state", "substance"}
"""The kinds of noun that people search for by rare words."""

_CONTRIB = "com.microsoft"
_FLOAT, _INT64 = 1, 7
"""ONNX's numbers for these types."""
LARGEST_WEIGHT = 63
"""Weights get seven bits, because with eight, processors without VNNI overflow when they add two products."""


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
    """The model's name with its revision, where this package pins one."""
    return f"{name}@{PINNED[name]}" if name in PINNED else name


def general_words(encoder: Encoder) -> tuple[list[str], np.ndarray]:
    """The words that get a vector whatever the log, and their vectors. They place a query whose words the log lacks."""
    return encoder.remembered("general-words", _choose_general_words)


def _choose_general_words(encoder: Encoder) -> list[str]:
    """The words that the encoder knows whole, and then the nouns that it spells in the fewest pieces."""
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
    """A digest of this code, and of where the model's files are and when they were written."""
    files = [(folder / name).resolve() for name in MODEL_FILES]
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    code = Path(__file__).read_bytes()
    return hashlib.sha256(code + repr(stamps).encode()).hexdigest()[:16]


def _config(folder: Path) -> dict[str, Any]:
    with _reading(folder / "config.json") as file:
        return dict(json.loads(file.read_text(encoding="utf-8")))


def _convert(folder: Path) -> bytes:
    """The model as ONNX. This runs again whenever one of its files has changed, so it also checks them."""
    from safetensors.numpy import load_file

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


def bert_graph(config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> bytes:
    """A BERT model as an ONNX graph, from `ids`, the token ids of texts of one length, to each token's `states`.

    Its matrix products are in 8 bits. Published 8-bit ONNX files scale each batch as a whole, so that a text's vector
    depends on the other texts of its batch. This graph scales each token by itself.
    """
    from onnx import helper, numpy_helper

    graph = _Graph({name.removeprefix("bert."): values for name, values in weights.items()}, config["layer_norm_eps"])
    states = graph.embeddings()
    for number in range(config["num_hidden_layers"]):
        layer, rounded = f"encoder.layer.{number}", graph.quantised(states)
        heads = [graph.dense(rounded, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = graph.node("MultiHeadAttention", *heads, domain=_CONTRIB, num_heads=config["num_attention_heads"])
        states = graph.residual(attended, states, f"{layer}.attention.output")
        widened = graph.node("Gelu", graph.dense(graph.quantised(states), f"{layer}.intermediate.dense"))
        states = graph.residual(widened, states, f"{layer}.output")
    nodes = [helper.make_node(**node) for node in graph.nodes]
    whole = helper.make_graph(
        [*nodes, helper.make_node("Identity", [states], ["states"])],
        "bert",
        [helper.make_tensor_value_info("ids", _INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info("states", _FLOAT, ["texts", "tokens", config["hidden_size"]])],
        [numpy_helper.from_array(values, name) for name, values in graph.constants.items()],
    )
    operators = [helper.make_opsetid("", 20), helper.make_opsetid(_CONTRIB, 1)]
    return helper.make_model(whole, opset_imports=operators, ir_version=9).SerializeToString()


class _Graph:
    """Each method adds nodes, and returns the name of their output."""

    def __init__(self, weights: Mapping[str, np.ndarray], epsilon: float) -> None:
        self.weights, self.epsilon = weights, epsilon
        self.nodes: list[dict[str, Any]] = []
        self.constants: dict[str, np.ndarray] = {}

    def node(self, operator: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append({"op_type": operator, "inputs": names, "outputs": [output], **attributes})
        return output

    def embeddings(self) -> str:
        table = self.weights["embeddings.word_embeddings.weight"].astype(np.float16)
        words = self.node("Cast", self.node("Gather", table, "ids"), to=_FLOAT)
        places = self._weight("embeddings.position_embeddings") + self._weight("embeddings.token_type_embeddings")[0]
        used = self.node("Slice", places, np.array([0]), self.node("Shape", "ids", start=1))
        return self._normalised(self.node("Add", words, used), "embeddings.LayerNorm")

    def quantised(self, states: str) -> tuple[str, str]:
        """The states as bytes around 128, and each token's scale."""
        largest = self.node("ReduceMax", self.node("Abs", states), np.array([-1]))
        scale = self.node("Mul", largest, np.float32(1 / 127))
        return self.node("QuantizeLinear", self.node("Div", states, scale), np.float32(1), np.uint8(128)), scale

    def dense(self, quantised: tuple[str, str], name: str) -> str:
        (states, token_scale), matrix = quantised, self._weight(name).T
        scale = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / LARGEST_WEIGHT
        operands = states, np.rint(matrix / scale).astype(np.int8), np.float32(1), scale, np.uint8(128)
        product = self.node("MatMulIntegerToFloat", *operands, domain=_CONTRIB)
        return self.node("Add", self.node("Mul", product, token_scale), self._weight(name, "bias"))

    def residual(self, change: str, states: str, name: str) -> str:
        summed = self.node("Add", self.dense(self.quantised(change), f"{name}.dense"), states)
        return self._normalised(summed, f"{name}.LayerNorm")

    def _normalised(self, states: str, name: str) -> str:
        gain, bias = self._weight(name), self._weight(name, "bias")
        return self.node("LayerNormalization", states, gain, bias, epsilon=self.epsilon)

    def _weight(self, name: str, kind: str = "weight") -> np.ndarray:
        return self.weights[f"{name}.{kind}"].astype(np.float32)

    def _constant(self, values: np.ndarray | np.generic) -> str:
        name = f"constant{len(self.constants)}"
        self.constants[name] = np.asarray(values)
        return name
