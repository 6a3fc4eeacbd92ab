"""`python -m attention_assets.language [ENCODER]` downloads an encoder and fills the cache."""

import sys
from pathlib import Path

from attention_assets.errors import UserError
from attention_assets.language.encoder import DEFAULT_ENCODER, encoder_source, general_words, load_encoder

if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else DEFAULT_ENCODER
    try:
        words, _ = general_words(load_encoder(encoder_source(name, Path.cwd())))
    except UserError as error:
        sys.exit(str(error))
    print(f"The encoder {name} is ready, with {len(words):,} general words.")
