import os
import re
import subprocess
import sys
import zipfile

import pytest

from teamflow.backends import Fault, registry
from teamflow.backends.registry import CAPABILITIES
from tests.backends.driving import driver, failure
from tests.manual.pages import files_in, text_of
from tests.support.model import Refuse, steps

pytestmark = pytest.mark.slow


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of installed packages."""
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)
    registry._plug_ins.cache_clear()
    yield site
    registry._plug_ins.cache_clear()


@pytest.fixture
def example(site, tmp_path, api):
    """The manual's plug-in, built into a wheel and installed."""
    (source := tmp_path / "source").mkdir()
    for name, text in files_in("plugins.md").items():
        assert text.count("\n") < 55
        (source / name).write_text(text)
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel"]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    os.environ.update(ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY="dummy", PYTHONPATH=str(site))


async def test_the_manuals_plug_in_holds_a_conversation(example, api, tmp_path):
    assert "messages" in list(CAPABILITIES) and CAPABILITIES["messages"].options == {"model"}
    agent = driver("messages", tmp_path, model="small")
    assert (await agent.backend.check(sign_in=True)).state == "ready"
    api.script = lambda request: request.prompt.upper()
    async with agent.open(role="You shout.") as session:
        assert [await session.turn(prompt) for prompt in ("one", "two")] == ["ONE", "TWO"]
        api.script = steps(Refuse(529))
        error = await failure(session.turn("three"))
        assert error.fault is Fault.PASSING and error.outage
    assert "ONE" in api.requests[1].text and api.requests[1].system == "You shout."
    assert agent.usage.output_tokens == 40


def test_the_manuals_table_of_options_is_true():
    rows = re.search(r"^\| \| `claude`.*?\n\n", text_of("backends.md"), re.DOTALL | re.MULTILINE)[0]
    header, _, *table = (row.split("|")[1:-1] for row in rows.strip().split("\n"))
    for column, name in enumerate(header[1:], 1):
        can = CAPABILITIES[name.strip(" `")]
        listed = {key for row in table if row[column].strip() for key in row[0].split("`")[1::2]}
        options = {"can: [web]" if option == "web" else option for option in can.options}
        assert listed == options | {f"access: {level}" for level in can.access - {"read"}}
