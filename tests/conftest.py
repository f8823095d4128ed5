import gc
import os
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from hypothesis import settings

from harness.data import DATA
from harness.databases import fresh_database
from tests import pictures

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# The tests in each of these share something costly, such as a face set or a browser, so one worker runs them.
_GROUPS = ("accuracy", "client", "console", "upgrade", "watch", "test_real_clients")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        for group in {item.path.parent.name, item.path.stem}.intersection(_GROUPS):
            item.add_marker(pytest.mark.xdist_group(group))


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all the libraries' objects


@pytest.fixture(autouse=True)
def _away_from_own_settings(tmp_path, monkeypatch):
    """A developer's own .env, variables and database must never be reached."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("LBPH_")]:
        monkeypatch.delenv(name)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    with fresh_database(request.param, tmp_path) as url:
        yield url


@pytest.fixture(scope="session")
def _one_warm_up():
    """Kernels stay loaded, so only the first app of a process warms up, where each would take as long."""
    from app.api.serving import runtime

    warm_up = runtime.warm_up
    with pytest.MonkeyPatch.context() as patch:

        def once(service):
            warm_up(service)
            patch.setattr(runtime, "warm_up", lambda _: None)

        patch.setattr(runtime, "warm_up", once)
        yield


@pytest.fixture
def start(_one_warm_up):
    """Start an app with these settings and return its client. All are stopped when the test ends.

    The client has no socket to show that it is local, so it is let in as an anonymous caller.
    """
    from app.main import create_app
    from app.settings import Settings

    with ExitStack() as running:

        def start_app(**given):
            app = create_app(Settings(**{"allow_anonymous": True, **given}))
            return running.enter_context(TestClient(app))

        yield start_app


@pytest.fixture
def http(request, database_url, start, monkeypatch):
    """On each database, under the default profile. That refuses made-up people, so ORL's stand in for them.

    A test that is marked `classic`, or that runs without the face sets, gets classic and made-up people.
    """
    if request.node.get_closest_marker("classic") or not (DATA / "orl").exists():
        return start(database_url=database_url, profile="classic")
    monkeypatch.setattr(pictures, "texture", pictures.real_face)
    return start(database_url=database_url)


@pytest.fixture
def lbph(monkeypatch, capsys):
    """Run a command in this process. Returns its exit status, standard output and standard error."""
    from app.cli.main import main

    def run(*arguments, **settings):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            for name, value in settings.items():
                patch.setenv(f"LBPH_{name.upper()}", str(value))
            patch.setattr("sys.argv", ["lbph", *map(str, arguments)])
            capsys.readouterr()
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code or 0, out=out, err=err)

    return run
