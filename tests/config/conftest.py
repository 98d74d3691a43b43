import pytest

from gateway.config import load_config
from gateway.errors import ConfigError


@pytest.fixture
def load(tmp_path):
    """Load a config with this text. Keyword arguments are files beside it, with `__` for `/` and `_` for `.`."""

    def load(text, **others):
        for name, content in {"toolsift_yaml": text, **others}.items():
            path = tmp_path / name.replace("__", "/").replace("_", ".")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(tmp_path / "toolsift.yaml")

    return load


@pytest.fixture
def refusal(load, tmp_path):
    """Why that config is refused, with paths relative to its folder."""

    def refusal(text, **others):
        with pytest.raises(ConfigError) as caught:
            load(text, **others)
        return str(caught.value).replace(f"{tmp_path}/", "")

    return refusal
