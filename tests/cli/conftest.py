import pytest


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """The working directory, which contains five baskets in `in.dat`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.dat").write_text("A C D\nB C E\nA B C E\nB E\nA B C E\n")
    return tmp_path
