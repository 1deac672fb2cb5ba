import pytest

from rademacher._models import default_models


@pytest.fixture
def linear_defaults(monkeypatch):
    """Leave the slow families out of the default models."""
    for family in ("_kernels", "_forests", "_boosting"):
        monkeypatch.setattr(default_models, family, lambda *_: ())
