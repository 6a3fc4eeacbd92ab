"""The applied days: their new queries are read by the fitted model, and their rows are added to its tables.

What the fit numbered keeps its id and its counts. New keywords, searchers and sites are numbered after those, and are
counted over the applied days. A new query's keywords and their attentions depend on that query and the fit alone.
"""

import polars as pl

from attention_assets.engine.database import among
from attention_assets.engine.step import Build
from attention_assets.stages.keywords.keyword_list import BASE_FORM, KIND, find_blocked, given_names, qualified
from attention_assets.stages.keywords.keyword_model import load_model, read_spans, with_keywords
from attention_assets.stages.keywords.senses import synset_view
from attention_assets.stages.keywords.settings import Senses
from attention_assets.stages.keywords.spans import REASONS
from attention_assets.stages.keywords.tables import (
    CLICKED_SITES,
    KEYWORD_FORMS,
    KEYWORDS,
    NAMES,
    QUERY_KEYWORDS,
    SEARCH_CLICKS,
    SEARCH_KEYWORDS,
    SEARCHERS,
)
from attention_assets.stages.keywords.wordnet_forms import lemma_texts
from attention_assets.wordnet.lexicon import load_lexicon

BYTES_PER_QUERY = 1500
"""The memory that reading one query needs, which sets the size of a batch."""


def add_applied_days(build: Build) -> None:
    if not build.applied_days:
        return
    _number_rows(build)
    build.db.execute(
        """CREATE TEMP TABLE keywords_of AS
        SELECT DISTINCT query_id, keyword_id FROM query_keywords JOIN applied_queries USING (query)"""
    )
    queries = build.frame("FROM applied_queries ANTI JOIN keywords_of USING (query_id)")
    if queries.height:
        _read_new_queries(build, queries)
        _name_new_keywords(build)
        _write_new_keywords(build)
    _write_searches(build)


def _number_rows(build: Build) -> None:
    """Make the tables `applied_queries`, `applied_rows` and `applied_searches`, which have ids in place of texts."""
    rows = f"(FROM cleaned_log WHERE {among(build.applied_days)})"
    for table, text, number in (("searchers", "user_id", "searcher_id"), ("clicked_sites", "site", "site_id")):
        build.db.execute(
            f"""CREATE TEMP TABLE numbered_{table} AS
            WITH met AS MATERIALIZED (SELECT DISTINCT {text} FROM {rows} WHERE {text} NOTNULL),
            fitted AS MATERIALIZED (SELECT {text}, {number}, false AS is_new FROM {table} SEMI JOIN met USING ({text}))
            FROM fitted UNION ALL
            SELECT {text}, ((SELECT count(*) FROM {table}) + row_number() OVER (ORDER BY {text}) - 1)::INTEGER, true
            FROM met ANTI JOIN fitted USING ({text})"""
        )
    build.db.execute(
        f"""CREATE TEMP TABLE applied_queries AS
        SELECT query, row_number() OVER ()::INTEGER AS query_id FROM (SELECT DISTINCT query FROM {rows});
        CREATE TEMP TABLE applied_rows AS
        SELECT log_date, searcher_id, session_id, search_id, query_id, site_id, searches, is_first FROM {rows}
        JOIN applied_queries USING (query) JOIN numbered_searchers USING (user_id)
        LEFT JOIN numbered_clicked_sites USING (site);
        CREATE TEMP VIEW applied_searches AS SELECT * EXCLUDE (site_id) FROM applied_rows WHERE is_first"""
    )


def _read_new_queries(build: Build, queries: pl.DataFrame) -> None:
    """Make the table `new_spans`, and `new_spellings` with each distinct `key` and `typed` among them."""
    model, size = load_model(build.frame), build.rows_that_fit(BYTES_PER_QUERY)

    def read(some: pl.DataFrame) -> pl.DataFrame:
        spans = read_spans(model, build.settings[Senses], some["query"], corrections=build.overrides)
        return spans.with_columns(query_id=some["query_id"].gather(spans["query"]))

    spans = pl.concat(build.each(read, queries.iter_slices(size)))
    spans = spans.with_columns(spelling=pl.struct("key", "typed").hash())
    spellings = spans.group_by("spelling").agg(pl.first("key", "typed", "synset"), pl.max("lemma"))
    build.db.register("new_spans", spans.drop("query", "key", "typed", "lemma", "synset").to_arrow())
    build.db.register("found_keys", spellings.select("key").to_arrow())
    forms = build.frame("FROM keyword_forms SEMI JOIN found_keys USING (key)")
    build.db.register("found_spellings", with_keywords(spellings, forms).to_arrow())
    build.db.register("blocked_keys", forms.filter(pl.col("keyword_id").is_null().all().over("key")).to_arrow())
    build.db.execute(
        f"""CREATE TEMP TABLE new_spellings AS
        SELECT spelling, key, typed, name AS synset_name, synset, pos, is_listed,
            if(is_listed OR synset < 0, coalesce(keyword, given, typed), {BASE_FORM}) AS keyword,
            keyword_id, keyword_id IS NULL AND (is_listed OR key IN (SELECT key FROM blocked_keys)) AS is_blocked,
            NULL::VARCHAR AS attention
        FROM found_spellings LEFT JOIN {synset_view(build)} USING (synset)
        LEFT JOIN {given_names(build)} USING (key)"""
    )


def _name_new_keywords(build: Build) -> None:
    """Give each spelling without a keyword the attention of a new one, unless it is blocked."""
    new = build.frame("SELECT spelling, synset, keyword FROM new_spellings WHERE keyword_id IS NULL AND NOT is_blocked")
    senses = new.filter(pl.col("synset") >= 0)["synset"].unique()
    offers = pl.DataFrame(
        [(synset, rank, text) for synset in senses for rank, text in enumerate(attentions_for(synset))],
        {"synset": pl.Int32, "rank": pl.Int32, "attention": pl.String},
        orient="row",
    )
    build.db.register("offers", offers.to_arrow())
    build.db.register("unnamed", new.with_columns(is_lemma=pl.col("keyword").is_in(lemma_texts().implode())).to_arrow())
    build.db.execute(
        """CREATE TEMP TABLE taken AS SELECT attention, keyword_id, synset IS NULL AS is_name FROM keywords
        WHERE attention IN (
            SELECT attention FROM offers UNION ALL SELECT unnest([keyword, keyword || ' (name)']) FROM unnamed);
        CREATE TEMP TABLE named AS
        SELECT spelling, attention FROM unnamed JOIN (
            SELECT synset, arg_min(attention, rank) AS attention FROM offers ANTI JOIN taken USING (attention)
            GROUP BY 1
        ) USING (synset)
        UNION ALL SELECT spelling, if(coalesce(NOT is_name, is_lemma), keyword || ' (name)', keyword)
        FROM unnamed LEFT JOIN taken ON attention = keyword WHERE synset < 0;
        UPDATE new_spellings s SET attention = named.attention, keyword_id = taken.keyword_id
        FROM named LEFT JOIN taken USING (attention) WHERE named.spelling = s.spelling"""
    )
    if entries := build.overrides.blocked_keywords:
        # Each spelling is judged alone, under both the words that it may go by.
        alone = "(SELECT *, spelling AS item FROM new_spellings WHERE NOT is_listed)"
        texts = (
            f"(SELECT item, synset, attention, unnest([keyword, split_part(attention, ' (', 1)]) AS text FROM {alone})"
        )
        blocked, _ = find_blocked(build, alone, texts, entries)
        build.db.execute(f"UPDATE new_spellings SET is_blocked = true, keyword_id = NULL WHERE spelling IN {blocked}")


def attentions_for(synset: int) -> list[str]:
    """What a sense that is new since the fit may be called, the plainest first. No other sense is offered any of these.

    >>> [attentions_for(load_lexicon().index[name]) for name in ("violin.n.01", "mouse.n.04")]
    [['violin', 'violin (bowed stringed instrument)', 'violin (violin.n.01)'], \
['mouse (electronic device)', 'mouse (mouse.n.04)']]
    """
    lexicon = load_lexicon()
    name = lexicon.names[synset]
    text = name[:-5].replace("_", " ")
    earlier = [sense.synset for sense in lexicon.senses(text) if lexicon.names[sense.synset][:-5] == name[:-5]]
    earlier = earlier[: earlier.index(synset)] if synset in earlier else earlier
    with_parent = qualified(lexicon, text, synset)
    is_distinct = all(qualified(lexicon, text, other) != with_parent for other in earlier)
    return [*([] if earlier else [text]), *([with_parent] if is_distinct else []), f"{text} ({name})"]


def _write_new_keywords(build: Build) -> None:
    build.db.execute(
        """UPDATE new_spellings s SET keyword_id = numbered.keyword_id FROM (
            SELECT attention, (SELECT count(*) FROM keywords) + row_number() OVER (ORDER BY attention) - 1 AS keyword_id
            FROM new_spellings WHERE keyword_id IS NULL AND NOT is_blocked GROUP BY attention
        ) numbered WHERE s.attention = numbered.attention AND NOT is_blocked;
        INSERT INTO keywords_of SELECT DISTINCT query_id, keyword_id FROM new_spans JOIN new_spellings USING (spelling)
        WHERE NOT is_blocked;
        CREATE TEMP TABLE new_uses AS
        SELECT spelling, keyword_id, reason, searcher_id, search_id, searches
        FROM new_spans JOIN (FROM new_spellings WHERE NOT is_listed) USING (spelling)
        JOIN applied_searches USING (query_id);
        CREATE TEMP TABLE new_forms AS FROM new_spellings
        JOIN (SELECT spelling, count(DISTINCT searcher_id) AS users FROM new_uses GROUP BY 1) USING (spelling)
        """
    )
    build.insert(
        QUERY_KEYWORDS,
        """SELECT query, first_word, last_word, keyword, synset_name AS synset, keyword_id,
            $reasons[reason + 1] AS reason
        FROM new_spans JOIN new_spellings USING (spelling) JOIN applied_queries USING (query_id)
        WHERE NOT is_blocked""",
        reasons=REASONS.to_list(),
    )
    build.insert(
        KEYWORD_FORMS, "SELECT key, typed, if(is_blocked, NULL, keyword) AS keyword, keyword_id, users FROM new_forms"
    )
    is_new = f"keyword_id >= {build.value('SELECT count(*) FROM keywords')}"
    build.insert(
        KEYWORDS,
        f"""SELECT keyword_id, attention, if(synset < 0 OR starts_with(typed, keyword), keyword, typed) AS keyword,
            synset_name AS synset, {KIND} AS kind, counted.users, searches
        FROM new_forms JOIN (
            SELECT keyword_id, count(DISTINCT searcher_id) AS users, sum(searches) AS searches
            FROM (SELECT DISTINCT keyword_id, searcher_id, search_id, searches FROM new_uses WHERE {is_new}) GROUP BY 1
        ) counted USING (keyword_id)
        QUALIFY row_number() OVER (PARTITION BY keyword_id ORDER BY new_forms.users DESC, typed, key) = 1
        ORDER BY keyword_id""",
    )
    build.insert(
        NAMES,
        f"""SELECT keyword_id, attention AS name, list(typed ORDER BY users DESC, typed) AS spellings, evidence
        FROM new_forms JOIN (
            SELECT keyword_id, $reasons[max(reason) + 1] AS evidence FROM new_uses
            WHERE {is_new} GROUP BY 1
        ) USING (keyword_id) WHERE synset < 0 GROUP BY ALL ORDER BY keyword_id""",
        reasons=REASONS.to_list(),
    )


def _write_searches(build: Build) -> None:
    build.db.execute(
        """CREATE TEMP TABLE applied_keywords AS
        SELECT log_date, session_id, search_id, keyword_id, searcher_id
        FROM applied_searches JOIN keywords_of USING (query_id)"""
    )
    # As in the fitted rows, a reader of some users can then skip the others.
    build.insert(SEARCH_KEYWORDS, "FROM applied_keywords ORDER BY searcher_id, search_id, keyword_id")
    build.insert(
        SEARCH_CLICKS,
        """SELECT log_date, searcher_id, session_id, search_id, site_id
        FROM applied_rows WHERE site_id NOTNULL ORDER BY searcher_id, search_id, site_id""",
    )
    build.insert(
        SEARCHERS,
        """SELECT searcher_id, user_id, searches, coalesce(keywords, 0) AS keywords
        FROM (FROM numbered_searchers WHERE is_new)
        JOIN (SELECT searcher_id, count(*) AS searches FROM applied_searches GROUP BY 1) USING (searcher_id)
        LEFT JOIN (SELECT searcher_id, count(*) AS keywords FROM applied_keywords GROUP BY 1) USING (searcher_id)
        ORDER BY searcher_id""",
    )
    build.insert(
        CLICKED_SITES,
        """SELECT site_id, site, count(DISTINCT searcher_id) AS users, count(*) AS clicks
        FROM applied_rows JOIN (FROM numbered_clicked_sites WHERE is_new) USING (site_id)
        GROUP BY ALL ORDER BY site_id""",
    )
