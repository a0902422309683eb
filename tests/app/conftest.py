import pytest

from tests.app.rig import App


@pytest.fixture(scope="module")
def app(lab, tmp_path_factory):
    """Newly installed, and shared by one file's tests."""
    app = App(lab, tmp_path_factory.mktemp("app"))
    app.start()
    app.wait_for_home()
    yield app
    app.stop()
