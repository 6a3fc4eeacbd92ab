"""The step that turns searches and supplied profiles into attentions and baskets."""

from attention_assets.engine.step import Build, Step
from attention_assets.stages.attentions.baskets import fill_baskets
from attention_assets.stages.attentions.filters import apply_filters
from attention_assets.stages.attentions.people import people_in_parts
from attention_assets.stages.attentions.settings import Attentions
from attention_assets.stages.attentions.tables import ATTENTIONS, BASKETS, USER_ATTENTIONS
from attention_assets.stages.attentions.weights import weigh_attentions
from attention_assets.stages.ingest.tables import CLEANED_LOG, SUPPLIED_PROFILES
from attention_assets.stages.keywords.tables import KEYWORDS, QUERY_KEYWORDS, SEARCHERS
from attention_assets.stages.profiles.settings import Profiles


def build_attentions(build: Build) -> None:
    people = people_in_parts(build)
    weights = weigh_attentions(people)
    apply_filters(people, weights)
    fill_baskets(people, weights)
    people.attentions.write()


STEPS = [
    Step(
        assets=[USER_ATTENTIONS],
        companions=[ATTENTIONS, BASKETS],
        build=build_attentions,
        group="network",
        needs=[QUERY_KEYWORDS, CLEANED_LOG, SUPPLIED_PROFILES, KEYWORDS, SEARCHERS],
        settings=[Attentions, "min_users", Profiles, "window"],
        overrides=["blocked_keywords"],
    )
]
