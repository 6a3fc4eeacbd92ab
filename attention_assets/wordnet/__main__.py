"""`python -m attention_assets.wordnet` finds or downloads WordNet and fills the cache."""

import sys

from attention_assets.errors import UserError
from attention_assets.wordnet.cache import cache_folder
from attention_assets.wordnet.lexicon import load_lexicon

if __name__ == "__main__":
    try:
        print(f"WordNet 3.0 is ready: {len(load_lexicon()):,} synsets in {cache_folder()}.")
    except UserError as error:
        sys.exit(str(error))
