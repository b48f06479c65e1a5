"""`teamflow mcp`."""

import click

from teamflow.cli.options import store_option


@click.command("mcp", short_help="Let your own agent start runs, as an MCP server on stdio.")
@click.option("--allow-approve", is_flag=True, help="Let the agent approve patches.")
@click.option(
    "--allow-command",
    "commands",
    multiple=True,
    metavar="COMMAND",
    help="Let the agent give exactly this to an input that is a command. May be repeated.",
)
@store_option
def mcp_command(allow_approve: bool, commands: tuple[str, ...], store: str | None) -> None:
    """Serve list_recipes, start_run, run_status and answer over MCP, on stdin and stdout.

    Only this project's recipes and the shipped ones can be started.
    """
    import trio

    from teamflow.cli.mcp_server.permissions import Permissions
    from teamflow.cli.mcp_server.server import serve
    from teamflow.cli.mcp_server.tools import RunTools
    from teamflow.store.runs.layout import Store

    trio.run(serve, RunTools(Store.locate(store), Permissions(allow_approve, commands)))
