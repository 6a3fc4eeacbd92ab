"""The step that turns searches and supplied profiles into attentions and baskets."""

from attention_assets.interests.baskets import fill_baskets
from attention_assets.interests.filters import apply_filters
from attention_assets.interests.people import people_in_parts
from attention_assets.interests.weights import weigh_attentions
from attention_assets.step import Build, Step
from attention_assets.tables.attentions import ATTENTIONS, BASKETS, USER_ATTENTIONS
from attention_assets.tables.ingest import CLEANED_LOG, SUPPLIED_PROFILES
from attention_assets.tables.senses import QUERY_KEYWORDS


def build_attentions(build: Build) -> None:
    people = people_in_parts(build)
    weigh_attentions(people)
    apply_filters(people)
    fill_baskets(people)
    people.attentions.write()


STEPS = [
    Step(
        assets=[USER_ATTENTIONS],
        companions=[ATTENTIONS, BASKETS],
        build=build_attentions,
        group="network",
        needs=[QUERY_KEYWORDS, CLEANED_LOG, SUPPLIED_PROFILES],
        settings=["attentions", "min_users", "profiles", "window"],
        overrides=["blocked_keywords"],
    )
]
