"""Files made from the published warehouse."""

from attention_assets.folder import DataFolder
from attention_assets.pipeline.runner import Pipeline


def report_is_stale(folder: DataFolder) -> bool:
    if not folder.published.exists():
        return False
    return not folder.report.exists() or folder.report.stat().st_mtime_ns < folder.published.stat().st_mtime_ns


def refresh_report(pipeline: Pipeline) -> None:
    folder = pipeline.folder
    with pipeline.warehouse.lock:
        if report_is_stale(folder):
            from attention_assets.report.page import write_report

            pipeline.progress("report")
            with pipeline.warehouse.read_published() as db:
                write_report(db, folder.report, pipeline.settings.min_users)
