"""The steps that find failing queries and related searches."""

from attention_assets.engine.step import Build, Fit, Step
from attention_assets.stages.fixes import tables
from attention_assets.stages.fixes.failing import build_failing, write_failures
from attention_assets.stages.fixes.needs import group_by_need
from attention_assets.stages.fixes.outcomes import judge_searches
from attention_assets.stages.fixes.related import write_related
from attention_assets.stages.ingest.tables import CLEANED_LOG
from attention_assets.stages.keywords.tables import KEYWORD_FORMS
from attention_assets.stages.rewrites.tables import SPELLING_CORRECTIONS, SYNONYMS
from attention_assets.stages.topics.tables import QUERY_TOPICS, SEARCH_TOPICS, TOPIC_PATHS
from attention_assets.stages.vectors.tables import GENERAL_WORD_VECTORS, TEXT_VECTORS


def fit_fixes(build: Build) -> None:
    judge_searches(build, build.days)
    needs = group_by_need(build)
    write_failures(build)
    write_related(build, needs)


def judge_applied_days(build: Build) -> None:
    """By themselves, so that a query that begins to fail is not hidden by all the times that it worked."""
    if build.applied_days:
        judge_searches(build, build.applied_days)
        write_failures(build)


_WITH_RELATED = [tables.QUERY_NEEDS, tables.QUERY_FAILURES, tables.REPHRASED_SEARCHES, tables.USUAL_FAILURE]

STEPS = [
    # It reads no topic, so a correction to the topics does not run it again.
    Step(
        [tables.RELATED_SEARCHES],
        judge_applied_days,
        group="fixes",
        fit=Fit(
            fit_fixes,
            [tables.RELATED_SEARCHES, *_WITH_RELATED],
            [CLEANED_LOG, SPELLING_CORRECTIONS, SYNONYMS, TEXT_VECTORS, GENERAL_WORD_VECTORS, KEYWORD_FORMS],
        ),
        companions=_WITH_RELATED,
        settings=["min_users"],
        overrides=["blocked_keywords"],
        needs_a_log=True,
    ),
    Step(
        [tables.FAILING_QUERIES],
        build_failing,
        group="fixes",
        needs=[
            tables.QUERY_FAILURES,
            tables.REPHRASED_SEARCHES,
            tables.USUAL_FAILURE,
            QUERY_TOPICS,
            SEARCH_TOPICS,
            TOPIC_PATHS,
        ],
        companions=[tables.FAILING_TOPICS, tables.FAILURE_SUMMARY],
        settings=["min_users"],
        needs_a_log=True,
    ),
]
