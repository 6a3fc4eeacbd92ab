"""What of each table is fit to share. A table that is not named here is exported only as a private copy."""

from typing import NamedTuple

from attention_assets.explain.privacy import USERS_OF

PERSONAL_COLUMNS = {"user_id", "user_number", "searcher_id"}
"""Rows about one person stay private. Other ids would not hide anyone: a history tells who it is."""


class Rule(NamedTuple):
    keep: str = "true"
    """Which rows."""
    columns: str = "*"


def rules(min_users: int) -> dict[str, Rule]:
    public = {kind: f"(SELECT text FROM ({sql}) WHERE users >= {min_users})" for kind, sql in USERS_OF.items()}
    rare = {
        kind: f"(SELECT text FROM ({sql}) WHERE users BETWEEN 1 AND {min_users - 1})" for kind, sql in USERS_OF.items()
    }
    attention, query, site = (f"{kind} IN {public[kind]}" for kind in ("attention", "query", "site"))
    # An ancestor that nobody searched for would give away the rare word that brought it in.
    synsets = f"""(WITH RECURSIVE above(synset) AS (
        FROM {public["synset"]} UNION SELECT parent FROM above JOIN taxonomy USING (synset))
        FROM above EXCEPT FROM {rare["synset"]})"""
    concepts = f"""(WITH RECURSIVE above AS (
        SELECT concept FROM attention_concepts WHERE {attention}
        UNION SELECT parent FROM above JOIN concept_edges USING (concept))
        FROM above EXCEPT FROM {rare["attention"]})"""
    keyword_ids = f"SELECT keyword_id FROM keywords WHERE {attention}"
    groups = {
        Rule(): """source_files source_days parsed_files profile_files rejected_rows rejected_profile_rows
            log_usability taxonomy_shape cluster_links threshold_sweep
            louvain_hierarchy topic_paths broad_topics topic_quality hierarchy_builds topic_history topic_events
            topic_summaries topic_trends communities categories build_steps build_notes model_days issued_ids
            general_word_vectors subject_vectors topic_centres""",
        Rule(attention): """keywords attentions topic_members unplaced_attentions member_history topic_attentions
            attention_concepts attention_vectors""",
        Rule(query): "synset_map tagged_queries query_keywords query_topics",
        Rule(site): "clicked_sites site_profiles site_categories site_vectors site_topics topic_sites click_vectors",
        Rule(f"synset IN {synsets}"): "taxonomy taxonomy_synsets clusters",
        Rule(f"concept IN {concepts}"): "concept_edges bkb_labels",
        Rule(f"source IN {concepts} AND target IN {concepts}"): "related_concepts",
        Rule(f"source IN {public['attention']} AND target IN {public['attention']}"): """user_attention_network
            attention_similarity topic_network""",
        Rule(f"child NOT IN {rare['attention']} AND parent NOT IN {rare['attention']}"): "knowledge_base",
        Rule(columns=f"* REPLACE (CASE WHEN seed IN {synsets} THEN seed END AS seed)"): "cluster_summaries",
        Rule(columns="file, log_date, rows, zone, state, origin"): "file_days",
        Rule(f"users >= {min_users}"): "word_vectors text_vectors site_names misspellings",
        Rule(f"users >= {min_users} AND reason != 'override'"): "name_phrases",
        Rule(f"users >= {min_users} AND keyword_id IN ({keyword_ids})"): "keyword_forms",
        # Users are counted for each keyword, not for each way to spell it.
        Rule(f"name IN {public['attention']}", "* EXCLUDE (spellings)"): "names",
        Rule(f"word = keyword AND word IN (SELECT keyword FROM keywords WHERE {attention})"): "word_senses",
    }
    return {table: rule for rule, tables in groups.items() for table in tables.split()}
