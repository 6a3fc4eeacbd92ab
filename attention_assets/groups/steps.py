"""The steps that group users and sites, and map one to the other."""

from attention_assets.groups.grouping import build_site_categories, build_user_communities
from attention_assets.groups.mappings import build_mappings
from attention_assets.stages.vectors.tables import ATTENTION_VECTORS, WORD_VECTORS
from attention_assets.step import Step
from attention_assets.tables.attentions import USER_ATTENTIONS
from attention_assets.tables.groups import (
    CATEGORIES,
    COMMUNITIES,
    SITE_CATEGORIES,
    SITE_VECTORS,
    USER_COMMUNITIES,
    USER_SITE_MAPPINGS,
    USER_VECTORS,
)
from attention_assets.tables.ingest import CLEANED_LOG, SUPPLIED_PROFILES
from attention_assets.tables.profiles import SITE_PROFILES, USER_PROFILES
from attention_assets.tables.senses import QUERY_KEYWORDS
from attention_assets.tables.taxonomy import CLUSTERS

_SEARCHES = [CLEANED_LOG, QUERY_KEYWORDS, USER_ATTENTIONS]

STEPS = [
    Step(
        [USER_COMMUNITIES],
        build_user_communities,
        group="groups",
        needs=[*_SEARCHES, SUPPLIED_PROFILES, ATTENTION_VECTORS, CLUSTERS, USER_PROFILES],
        companions=[COMMUNITIES, USER_VECTORS],
        settings=["groups", "profiles", "min_users", "seed"],
    ),
    Step(
        [SITE_CATEGORIES],
        build_site_categories,
        group="groups",
        needs=[*_SEARCHES, SUPPLIED_PROFILES, WORD_VECTORS, ATTENTION_VECTORS, CLUSTERS, SITE_PROFILES],
        companions=[CATEGORIES, SITE_VECTORS],
        settings=["groups", "profiles", "min_users", "seed"],
    ),
    Step(
        [USER_SITE_MAPPINGS],
        build_mappings,
        group="groups",
        needs=[*_SEARCHES, SUPPLIED_PROFILES, ATTENTION_VECTORS, CLUSTERS, USER_PROFILES, SITE_PROFILES],
        settings=["mappings", "profiles"],
    ),
]
