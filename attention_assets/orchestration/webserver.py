"""Dagster's web server, with one more page: the folder's report."""

import os

import dagster as dg

from attention_assets.folder import DataFolder

SERVED_VARIABLE = "ATTENTION_SERVES_REPORT"
"""Set for the code server of `attention ui`, and for no other."""

# Without a host or port, the link holds through a tunnel.
_REPORT_ROUTE = "/report.html"


def report_link() -> dict[str, dg.MetadataValue]:
    """Metadata for the report's definition. In a run's history, the link would outlive the server behind it."""
    return {"open the explorer": dg.MetadataValue.url(_REPORT_ROUTE)} if SERVED_VARIABLE in os.environ else {}


def run_webserver(folder: DataFolder, options: list[str]) -> None:
    """`dagster-webserver` in this process, until it is interrupted."""
    from dagster_webserver.cli import cli
    from dagster_webserver.webserver import DagsterWebserver
    from starlette.responses import FileResponse, PlainTextResponse, Response
    from starlette.routing import Route

    def report(_: object) -> Response:
        headers = {"Cache-Control": "no-cache"}
        if folder.report.is_file():
            return FileResponse(folder.report, headers=headers)
        return PlainTextResponse("There is no report yet. Materialize all assets, then reload this page.", 404, headers)

    # Dagster has no setting for a page of one's own. Its last route takes every path, so ours goes first.
    routes = DagsterWebserver.build_routes
    DagsterWebserver.build_routes = lambda self: [Route(_REPORT_ROUTE, report), *routes(self)]  # type: ignore[method-assign]
    with cli.make_context("dagster-webserver", options) as context:
        cli.invoke(context)
