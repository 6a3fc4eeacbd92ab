"""Every step, each after those it needs."""

from graphlib import TopologicalSorter

from attention_assets.groups.steps import STEPS as GROUPS
from attention_assets.ingest.steps import STEPS as INGEST
from attention_assets.interests.steps import STEPS as INTERESTS
from attention_assets.labels.steps import STEPS as LABELS
from attention_assets.network.steps import STEPS as NETWORK
from attention_assets.profiles.steps import STEPS as PROFILES
from attention_assets.senses.steps import STEPS as SENSES
from attention_assets.stages.topics.steps import STEPS as TOPICS
from attention_assets.stages.vectors.steps import STEPS as VECTORS
from attention_assets.step import Step
from attention_assets.tables.state import BUILD_NOTES, BUILD_STEPS, ISSUED_IDS, MODEL_DAYS
from attention_assets.taxonomy.steps import STEPS as TAXONOMY

_DECLARED = [*INGEST, *VECTORS, *SENSES, *TAXONOMY, *PROFILES, *INTERESTS, *NETWORK, *TOPICS, *LABELS, *GROUPS]
STEP_OF = {asset.name: step for step in _DECLARED for asset in step.assets}


def upstream(step: Step) -> list[Step]:
    return list({STEP_OF[table.name].name: STEP_OF[table.name] for table in step.needs}.values())


def with_ancestors(*steps: Step) -> list[Step]:
    """These steps and all above them, each after those it needs."""
    names = {step.name for step in steps}
    for step in reversed(STEPS):
        if step.name in names:
            names.update(parent.name for parent in upstream(step))
    return [step for step in STEPS if step.name in names]


_ORDER = TopologicalSorter({step.name: [parent.name for parent in upstream(step)] for step in _DECLARED})
STEPS = [STEP_OF[name] for name in _ORDER.static_order()]
DAILY_STEPS = [step for step in STEPS if step.kind == "daily"]
TABLES = [*(table for step in _DECLARED for table in step.tables), BUILD_STEPS, BUILD_NOTES, MODEL_DAYS, ISSUED_IDS]
