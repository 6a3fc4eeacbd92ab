"""The steps that group users and sites, and map one to the other."""

from attention_assets.engine.step import Step
from attention_assets.stages.attentions.tables import ATTENTIONS, USER_ATTENTIONS
from attention_assets.stages.groups.grouping import build_site_categories, build_user_communities
from attention_assets.stages.groups.mappings import build_mappings
from attention_assets.stages.groups.settings import Groups, Mappings
from attention_assets.stages.groups.tables import (
    CATEGORIES,
    COMMUNITIES,
    SITE_CATEGORIES,
    SITE_VECTORS,
    USER_COMMUNITIES,
    USER_SITE_MAPPINGS,
    USER_VECTORS,
)
from attention_assets.stages.ingest.tables import CLEANED_LOG, SUPPLIED_PROFILES
from attention_assets.stages.keywords.tables import (
    CLICKED_SITES,
    KEYWORDS,
    QUERY_KEYWORDS,
    SEARCH_CLICKS,
    SEARCH_KEYWORDS,
    SEARCHERS,
)
from attention_assets.stages.network.tables import ATTENTION_VECTORS
from attention_assets.stages.profiles.settings import Profiles
from attention_assets.stages.profiles.tables import SITE_PROFILES, USER_PROFILES
from attention_assets.stages.taxonomy.tables import CLUSTER_SUMMARIES, CLUSTERS
from attention_assets.stages.vectors.tables import CLICK_VECTORS, SUBJECT_VECTORS, WORD_VECTORS

_SEARCHES = [CLEANED_LOG, QUERY_KEYWORDS, USER_ATTENTIONS]

STEPS = [
    Step(
        [USER_COMMUNITIES],
        build_user_communities,
        group="groups",
        needs=[
            *_SEARCHES,
            SUPPLIED_PROFILES,
            ATTENTION_VECTORS,
            CLUSTERS,
            USER_PROFILES,
            ATTENTIONS,
            CLICKED_SITES,
            CLUSTER_SUMMARIES,
            KEYWORDS,
            SEARCH_CLICKS,
            SEARCH_KEYWORDS,
            SEARCHERS,
        ],
        companions=[COMMUNITIES, USER_VECTORS],
        settings=[Groups, Profiles, "min_users", "seed"],
    ),
    Step(
        [SITE_CATEGORIES],
        build_site_categories,
        group="groups",
        needs=[
            *_SEARCHES,
            SUPPLIED_PROFILES,
            WORD_VECTORS,
            ATTENTION_VECTORS,
            CLUSTERS,
            SITE_PROFILES,
            ATTENTIONS,
            CLICK_VECTORS,
            CLICKED_SITES,
            CLUSTER_SUMMARIES,
            KEYWORDS,
            SEARCH_CLICKS,
            SEARCH_KEYWORDS,
            SEARCHERS,
            SUBJECT_VECTORS,
        ],
        companions=[CATEGORIES, SITE_VECTORS],
        settings=[Groups, Profiles, "min_users", "seed"],
        needs_a_log=True,
    ),
    Step(
        [USER_SITE_MAPPINGS],
        build_mappings,
        group="groups",
        needs=[
            *_SEARCHES,
            SUPPLIED_PROFILES,
            ATTENTION_VECTORS,
            CLUSTERS,
            USER_PROFILES,
            SITE_PROFILES,
            ATTENTIONS,
            CLICKED_SITES,
            CLUSTER_SUMMARIES,
            KEYWORDS,
            SEARCH_CLICKS,
            SEARCH_KEYWORDS,
            SEARCHERS,
        ],
        settings=[Mappings, Profiles],
        needs_a_log=True,
    ),
]
