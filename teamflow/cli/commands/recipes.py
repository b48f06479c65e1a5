"""Commands about recipes: `validate`, `test`, `init` and `schema`."""

import json
from pathlib import Path

import click

from teamflow import shipped
from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.options import json_option, load_recipe, set_option
from teamflow.cli.terminal.output import echo, echo_data, echo_json, write_file
from teamflow.errors import TeamflowError, suggest
from teamflow.paths import is_address, without_credentials

_SCHEMA_FILE = "teamflow.schema.json"
_FOR_EDITORS = f"# yaml-language-server: $schema={_SCHEMA_FILE}\n"


@click.command("validate")
@click.argument("recipes", nargs=-1, required=True, type=click.Path())
@set_option
@json_option
def validate_command(recipes: tuple[str, ...], settings: dict[str, str], as_json: bool) -> ExitCode:
    """Check recipes, their tests or whole folders, and start nothing."""
    from teamflow.cli.validating import files_to_check, validate

    reports = [validate(name, settings, quietly=as_json) for name in files_to_check(recipes)]
    if as_json:
        echo_json(reports)
    if all(report["valid"] for report in reports):
        return ExitCode.PASSED
    return ExitCode.BAD_USAGE


@click.command("test")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@json_option
def test_command(paths: tuple[Path, ...], as_json: bool) -> ExitCode:
    """Run recipe tests (*.test.yaml), with no model."""
    import trio

    from teamflow.runner.recipe_tests import find_tests, run_test

    results = []
    for path in find_tests(paths or [Path()]):
        result = trio.run(run_test, path)
        results.append(result)
        if not as_json:
            _print_test(path, result.passed, "\n".join(result.problems))
    passed = sum(result.passed for result in results)
    if as_json:
        rows = [
            {"test": str(result.path), "passed": result.passed, "problems": result.problems}
            for result in results
        ]
        echo_json(rows)
    else:
        echo(f"{passed} passed, {len(results) - passed} failed")
    if any(result.unreadable for result in results):
        return ExitCode.BAD_USAGE
    if passed < len(results):
        return ExitCode.FAILED
    return ExitCode.PASSED


def _print_test(path: Path, passed: bool, problems: str) -> None:
    mark = "✓" if passed else "✗"
    echo(f"{mark} {path}")
    for line in problems.splitlines():
        echo(f"    {line}")


@click.command("init")
@click.argument("template", default="review", metavar="[NAME]")
def init_command(template: str) -> None:
    """Copy a shipped recipe and its tests here.

    NAME is review (the default), fix, implement, issue-to-pr, best-of, lead or quickstart.
    Given git+URL@REF#PATH, it writes a recipe that extends that one.
    """
    names = _extend_shared(template) if is_address(template) else _copy_shipped(template)
    write_file(Path(_SCHEMA_FILE), _schema_text())
    echo(f"Wrote {', '.join(names)} and, for editors, {_SCHEMA_FILE}.")
    echo(f"Next: {_command_to_run(Path(names[0]))}")


def _copy_shipped(template: str) -> list[str]:
    recipe = _find_shipped_recipe(template.removesuffix(".yaml"))
    tests = sorted(shipped.WORKFLOWS.glob(f"{recipe.stem}.*test.yaml"))
    names = [source.name for source in (recipe, *tests)]
    _refuse_if_taken(names)
    _copy_here(recipe, first_line=_FOR_EDITORS)
    for test in tests:
        _copy_here(test)
    return names


def _extend_shared(address: str) -> list[str]:
    """A copy would leave behind the files beside it, and never get an update."""
    from teamflow.sharing.address import parse_address

    _, path = parse_address(address)
    name = f"{Path(path).stem}.yaml"  # `review` and `fix` look for no other ending.
    _refuse_if_taken([name])
    load_recipe(address)
    quoted = json.dumps(without_credentials(address), ensure_ascii=False)
    hint = "# Your changes go below. Mappings merge, other values replace, and null removes.\n"
    write_file(Path(name), f"{_FOR_EDITORS}extends: {quoted}\n{hint}")
    return [name]


def _refuse_if_taken(names: list[str]) -> None:
    if taken := [name for name in names if Path(name).exists()]:
        raise TeamflowError(f"{', '.join(taken)} is here already, and was left as it is.")


def _command_to_run(recipe: Path) -> str:
    if recipe.stem in ("review", "fix"):  # Each has a command, which finds the copy by its name.
        return f"teamflow {recipe.stem}"
    command = f"teamflow run {recipe.name}"
    for name, spec in load_recipe(recipe).inputs.items():
        if spec.required:
            command += f" -i {name}=..."
    return command


def _find_shipped_recipe(name: str) -> Path:
    recipes = shipped.recipes()
    if name not in recipes:
        raise TeamflowError(f"No recipe named '{name}' is shipped. {suggest(name, recipes)}")
    return recipes[name]


def _copy_here(source: Path, first_line: str = "") -> None:
    """Leave out the line that tells editors where the schema is, since it isn't there now."""
    lines = source.read_text(encoding="utf-8").splitlines(keepends=True)
    body = "".join(line for line in lines if "yaml-language-server" not in line)
    write_file(Path(source.name), first_line + body)


@click.command("schema")
@json_option
def schema_command(as_json: bool) -> None:
    """Print the recipe's JSON Schema, for an editor."""
    echo_data(_schema_text())  # which is JSON with or without `--json`


def _schema_text() -> str:
    from teamflow.recipe.merge.editor_schema import editor_schema

    return json.dumps(editor_schema(), indent=2) + "\n"
