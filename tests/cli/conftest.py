import pytest

from crosstally._cli import main


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder; return its output, or its error if it should fail."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert code == int(fails), err
        assert not (out if fails else err)
        return err if fails else out

    return run
