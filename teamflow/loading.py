"""Loads a recipe as its user means it: shared recipes fetched, and their own settings applied.

Each of those parts is imported only when it is in use, so that a plain recipe starts without them.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from teamflow import shipped
from teamflow.catalog import catalog
from teamflow.errors import TeamflowError
from teamflow.paths import configuration_path, is_address, without_credentials
from teamflow.recipe.model import Recipe
from teamflow.recipe.problems import Problem, RecipeError
from teamflow.recipe.read.files import RecipeFiles, SharedFile
from teamflow.recipe.read.loader import Adapter, load

if TYPE_CHECKING:
    from teamflow.recipe.merge.configuration import Configuration
    from teamflow.sharing.pins import Pins


def load_recipe(
    name: str | os.PathLike[str],
    *,
    settings: Mapping[str, str] = MappingProxyType({}),
    cwd: Path = Path(),
    kept_settings: Mapping[str, str] = MappingProxyType({}),
    pins: Mapping[str, str] = MappingProxyType({}),
    stored: Mapping[Path, bytes] = MappingProxyType({}),
    adapters: Sequence[Adapter] = (),
) -> Recipe:
    """Load the recipe at a path or an address, and pin the refs that it is the first to use.

    `settings` are the values of `--set` by their paths, and `cwd` is where the run starts. A resume
    gives its run's `kept_settings` and `pins`, and the `stored` texts of files that are gone.
    """
    loading = Loading(name, cwd, pins)
    recipe = loading.load(settings, kept_settings, stored, adapters)
    if loading.pins:
        loading.pins.save()
    return recipe


def user_configuration() -> Configuration | None:
    path = configuration_path()
    if not os.path.lexists(path):
        misnamed = path.with_suffix(".yml")
        if os.path.lexists(misnamed):  # Its limits would be ignored.
            raise TeamflowError(f"teamflow doesn't read {misnamed}. Rename it to {path.name}.")
        return None
    from teamflow.recipe.merge.configuration import Configuration

    return Configuration(path, catalog())


class Loading:
    """One loading of a recipe. It leaves `teamflow.lock` as it is."""

    def __init__(
        self,
        name: str | os.PathLike[str],
        cwd: Path = Path(),
        kept_pins: Mapping[str, str] = MappingProxyType({}),
        *,
        latest: bool = False,
    ):
        """With `latest`, each ref is taken as it is now, and not as it was pinned."""
        self._name = name
        self._cwd = cwd
        self._kept_pins = kept_pins
        self._latest = latest
        self._address = without_credentials(str(name)) if is_address(name) else None
        self.pins: Pins | None = None  # made at the first address

    def load(
        self,
        settings: Mapping[str, str] = MappingProxyType({}),
        kept_settings: Mapping[str, str] = MappingProxyType({}),
        stored: Mapping[Path, bytes] = MappingProxyType({}),
        adapters: Sequence[Adapter] = (),
    ) -> Recipe:
        files = RecipeFiles(self._fetch, stored)
        layers: list[Adapter] = []
        if configuration := user_configuration():
            layers.append(configuration.lay_under)
        flags = None
        if settings or kept_settings:
            from teamflow.recipe.merge.settings import Settings

            flags = Settings(settings, kept_settings, self._cwd, files)
            layers.append(flags.lay_over)
        recipe = load(self._find(files, stored), catalog(), files, [*layers, *adapters])
        if flags:
            flags.check_all_used()
        used = self.pins.used if self.pins else {}
        return replace(
            recipe,
            address=self._address,
            pins={str(source): commit for source, commit in used.items()},
            settings={**kept_settings, **settings},
            texts=files.texts,
        )

    def _find(self, files: RecipeFiles, stored: Mapping[Path, bytes]) -> Path:
        if self._address is None:
            _refuse_a_shipped_name(Path(self._name), stored)
            return Path(self._name)
        try:
            return files.shared_recipe(str(self._name))
        except RecipeError:
            raise
        except TeamflowError as error:
            raise RecipeError([Problem(Path("RECIPE"), 0, 0, str(error))]) from None

    def _fetch(self, address: str) -> SharedFile:
        if self.pins is None:
            from teamflow.sharing.lock import Lock
            from teamflow.sharing.pins import Pins

            # The recipe's own lock, so that a change under review can't move a trusted one's pins.
            folder = self._cwd if self._address else Path(self._name).parent
            lock = Lock.for_folder(folder)
            if self._address and lock.path.exists():
                _refuse_a_strangers_lock(lock.path)
            self.pins = Pins(lock, self._kept_pins, latest=self._latest)
        return self.pins.file_at(address)


def _refuse_a_shipped_name(path: Path, stored: Mapping[Path, bytes]) -> None:
    """`extends` takes one, so it is a likely slip in a command too."""
    if stored or os.path.lexists(path) or path.stem not in shipped.recipes():
        return
    cure = f"teamflow init {path.stem}, which writes {path.stem}.yaml"
    message = f"There is no such file. For the shipped recipe, run {cure}."
    raise RecipeError([Problem(path, 1, 1, message)])


def _refuse_a_strangers_lock(path: Path) -> None:
    """These events bring secrets, and GitHub serves a fork's commits under its parent's URL."""
    event = os.environ.get("GITHUB_EVENT_NAME")
    if event in ("pull_request_target", "workflow_run"):
        raise TeamflowError(
            f"Under {event}, {path} may come from a fork, and it chooses the code that runs. "
            "Run a recipe file from the base branch that extends this address."
        )
