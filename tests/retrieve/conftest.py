import time
from types import SimpleNamespace

import pytest
from loopback import Server


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CENSUSGRID_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CENSUSGRID_MIRROR", raising=False)
    monkeypatch.delenv("CENSUSGRID_REFRESH", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def pauses(monkeypatch):
    """The waits between attempts, which are not sat out."""
    asked = []
    clock = SimpleNamespace(sleep=asked.append, time=time.time)
    monkeypatch.setattr("urllib3.util.retry.time", clock)
    return asked


@pytest.fixture
def server(pauses):
    with Server() as running:
        yield running
