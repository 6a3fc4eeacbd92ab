"""The steps of this package."""

from attention_assets.step import Step

STEPS: list[Step] = []
