from attention_assets_tests.explain.anglers import anglers

__all__ = ["anglers"]
