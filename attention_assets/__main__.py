"""`python -m attention_assets` is the `attention` command."""

from attention_assets.cli import main

if __name__ == "__main__":
    main()
