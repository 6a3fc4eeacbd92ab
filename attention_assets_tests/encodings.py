"""Many tests build the same queries, so the test processes share the vectors that the encoder gave for them.

That changes no result: a vector depends on its text alone, as `language/test_encoder.py` shows without this.
"""

from contextlib import contextmanager
from uuid import uuid4

import numpy as np
import pytest

from attention_assets.folder import replacing
from attention_assets.language.encoder import Encoder

ENCODE = Encoder.encode


@contextmanager
def remembered_in(folder):
    vectors, read = {}, set()

    def encode(encoder, texts, spread=map):
        for path in set(folder.glob("*.npz")) - read:
            with np.load(path) as stored:
                known = vectors.setdefault(path.name.partition("-")[0], {})
                known.update(zip(stored["texts"].tolist(), stored["vectors"], strict=True))
            read.add(path)
        known = vectors.setdefault(encoder._key, {})
        if new := sorted(set(texts) - known.keys()):
            known.update(zip(new, found := ENCODE(encoder, new, spread), strict=True))
            with replacing(path := folder / f"{encoder._key}-{uuid4().hex}.npz") as partial, partial.open("wb") as file:
                np.savez(file, texts=new, vectors=found)
            read.add(path)
        return np.array([known[text] for text in texts], np.float32).reshape(-1, encoder.dimensions)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Encoder, "encode", encode)
        yield
