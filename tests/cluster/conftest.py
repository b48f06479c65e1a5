"""`cluster` is shared by the tests that do it no harm; `own_cluster` starts with no workers."""

import os

import pytest
import yaml

from tests.cluster.daskcluster import DaskCluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """The workers `ash` and `elm`. Only `elm` has the program `elm-agent`."""
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "bin").mkdir()
    (folder / "bin/elm-agent").write_text('#!/bin/sh\ncat >/dev/null; echo "$WORKER"\n')
    (folder / "bin/elm-agent").chmod(0o755)
    with DaskCluster(folder, env={"SERVICE_TOKEN": "the-workers-own-token"}) as cluster:
        cluster.add_workers(ash={}, elm={"PATH": f"{folder}/bin:{os.environ['PATH']}"})
        yield cluster


@pytest.fixture
def own_cluster(tmp_path):
    with DaskCluster(tmp_path / "cluster") as cluster:
        yield cluster


@pytest.fixture
def recipe(repo, tmp_path):
    """Writes a recipe, outside the repository, with a `command` backend for each script."""

    def recipe(text, **scripts):
        document = yaml.safe_load(text)
        for name, script in scripts.items():
            backend = {"type": "command", "command": ["sh", "-c", f"prompt=$(cat); {script}"]}
            document.setdefault("backends", {})[name] = backend
        (path := tmp_path / "recipe.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
        return path

    return recipe


@pytest.fixture
def run(cluster, recipe, teamflow):
    def run(text, *flags, env=None, cwd=None, code=0, **scripts):
        arguments = ("run", recipe(text, **scripts), "--json", "--cluster", cluster.address)
        done = teamflow(*arguments, *flags, env=env, cwd=cwd)
        assert done.code == code, done.err
        return done

    return run
