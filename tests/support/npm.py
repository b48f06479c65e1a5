"""Pinned npm packages, installed once into the user's cache.

The tests have no network, so an `Installer` is started before they lose it and works for them.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

CLAUDE, CODEX, GEMINI, OPENCODE = "2.1.358", "0.177.3", "0.72.0", "1.19.5"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "teamflow-clis"
# Install scripts don't run. All that these two would do is link a native binary.
NATIVE = {"claude": "@anthropic-ai/claude-code-*/claude", "opencode": "opencode-*-*/bin/opencode"}


class Unavailable(Exception):
    """This machine can't provide what a test needs."""


class Installer:
    def __init__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-I", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._problems = {}

    def package(self, *specs, folder=None):
        """The `node_modules` folder that holds these `name@version` packages."""
        prefix = CACHE / (folder or "-".join(specs).lstrip("@").replace("@", "-").replace("/", "-"))
        if not (prefix / "installed").exists() and prefix not in self._problems:
            print(json.dumps([str(prefix), specs]), file=self._process.stdin, flush=True)
            self._problems[prefix] = json.loads(self._process.stdout.readline())
        if problem := self._problems.get(prefix):
            raise Unavailable(f"npm could not install {' '.join(specs)}: {problem}")
        return prefix / "node_modules"

    def agent_clis(self):
        modules = self.package(
            f"@anthropic-ai/claude-code@{CLAUDE}",
            f"@openai/codex@{CODEX}",
            f"@google/gemini-cli@{GEMINI}",
            folder=f"{CLAUDE}-{CODEX}-{GEMINI}",
        )
        return modules / ".bin"

    def opencode(self):
        return self.package(f"opencode-ai@{OPENCODE}") / ".bin"

    def close(self):
        self._process.communicate()


def _install(prefix, specs):
    from filelock import FileLock

    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / "installing"):
        if (prefix / "installed").exists():
            return
        flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"]
        subprocess.run(
            ["npm", "install", "--prefix", prefix, *flags, *specs],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        )
        for name, pattern in NATIVE.items():
            if binaries := sorted((prefix / "node_modules").glob(pattern), key=_plainest):
                link = prefix / "node_modules/.bin" / name
                link.unlink(missing_ok=True)
                link.symlink_to(binaries[0])
        (prefix / "installed").touch()


def _plainest(binary):
    return len(str(binary))  # the musl and baseline builds have longer names


def _serve():
    for line in sys.stdin:
        prefix, specs = json.loads(line)
        problem = None
        try:
            _install(Path(prefix), specs)
        except subprocess.CalledProcessError as error:
            problem = error.stderr[-500:] or str(error)
        except OSError as error:
            problem = str(error)
        print(json.dumps(problem), flush=True)


if __name__ == "__main__":
    _serve()
