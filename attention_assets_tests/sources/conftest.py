from datetime import datetime
from zoneinfo import ZoneInfo

import pytest


@pytest.fixture(autouse=True)
def today(monkeypatch):
    """It is 5 March 2026, until a test calls this with another day of that month or a later one."""

    def set_day(day, month=3):
        monkeypatch.setattr(
            "attention_assets.sources.fetch.now_in", lambda zone: datetime(2026, month, day, 3, tzinfo=ZoneInfo(zone))
        )

    set_day(5)
    return set_day
