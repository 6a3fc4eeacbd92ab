"""A query: its topic and why it has that one, its keywords and its clicks."""

from attention_assets.explain.corrections import OverridesFile
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Explanation, Row, Section
from attention_assets.explain.searches import SHOWN, evidence_rows, gather
from attention_assets.explain.topic import topic_path
from attention_assets.stages.topics.views import OTHER
from attention_assets.text import normalise

NEAREST = 5


def explain_query(reader: Reader, overrides: OverridesFile, query: str) -> Explanation:
    totals = gather(reader, "query", query)
    keywords = reader.rows(
        """SELECT array_to_string(split(query, ' ')[first_word + 1:last_word + 1], ' ') AS typed, attention,
            q.synset AS sense, reason, cluster_id, topic_id, name AS topic
        FROM query_keywords q JOIN keywords USING (keyword_id) LEFT JOIN clusters c ON c.synset = q.synset
        LEFT JOIN topic_members USING (attention) LEFT JOIN louvain_hierarchy USING (topic_id)
        WHERE query = $query ORDER BY first_word, last_word, attention""",
        query=query,
    )
    sections = [
        Section("Summary", totals),
        *_of_the_log(reader, overrides, query),
        _clicks(reader),
        Section("Keywords", rows=keywords, note="" if keywords else "None; `attention explain keyword …` says why."),
    ]
    corrections = [overrides.assign("If the whole query is one name", "names", query, [])]
    examples = evidence_rows(reader)
    return Explanation("query", query, query, totals["users"], [*filter(None, sections)], corrections, examples)


def tag_sections(reader: Reader, query: str, min_users: int | None) -> list[Section]:
    """What `attention tag` gives a query that the models lack. With `min_users`, what the exported model gives it."""
    if not reader.value("SELECT EXISTS (FROM topic_centres)"):
        return []
    # Slow to import, and no query of the log needs it.
    from attention_assets.stages.topics.tagger import Tagger, as_asked, as_texts, read_learnt

    tagger, asked = Tagger(read_learnt(lambda sql: reader.db.sql(sql).pl(), min_users)), as_asked(as_texts(query))
    [vector] = vectors = tagger.words.embed(asked)
    vocabulary = tagger.words.vocabulary
    words = vocabulary.words.gather(vocabulary.words_in(asked).indices).to_list()
    judged = tagger.judge(asked, vectors).row(0, named=True)
    return _why(reader, judged, vector.tolist(), words, "It is in no search of the models, so only its words count.")


def _of_the_log(reader: Reader, overrides: OverridesFile, query: str) -> list[Section]:
    judged = reader.row("FROM query_topics WHERE query = $query", query=query)
    if not judged:
        return [Section("Topic", note="These results give queries no topics yet; build them with `attention run`.")]
    if judged["topic_id"] is None and query in map(normalise, overrides.listed("blocked_keywords")):
        return [Section("Topic", {"path": OTHER, "why": "it is in blocked_keywords in overrides.toml"})]
    vector = reader.value("SELECT vector FROM text_vectors WHERE text = $query AND NOT supplied", query=query)
    note = "It is judged by its words, and by the queries that share its clicks and sessions."
    return _why(reader, judged, vector, _known_words(reader, query), note)


def _known_words(reader: Reader, query: str) -> list[str]:
    """The log's words that the query is read as having."""
    typed = list(dict.fromkeys(query.split()))
    known = reader.value("SELECT count(*) FROM word_vectors WHERE list_contains($typed, word)", typed=typed)
    if known == len(typed):
        return typed
    # Slow to import, and most queries are known words with spaces between them.
    from attention_assets.language.spelling import Vocabulary
    from attention_assets.stages.topics.tagger import as_texts

    vocabulary = Vocabulary(reader.db.sql("SELECT word FROM word_vectors ORDER BY users DESC, word").pl()["word"])
    return vocabulary.words.gather(vocabulary.words_in(as_texts(query)).indices).to_list()


def _why(reader: Reader, judged: Row, vector: list[float] | None, words: list[str], note: str) -> list[Section]:
    """`judged` is a row of `query_topics`. Without a topic, the nearest leaf stands in for it."""
    leaf, rival = judged["topic_id"], judged["runner_up_id"]
    facts: Row = {"path": OTHER}
    if leaf is not None:
        facts = {"path": " > ".join(topic_path(reader, leaf))}
        facts |= {name: judged[name] for name in ("topic_id", "confidence", "similarity")}
    elif rival is not None:
        facts["why"] = "even the nearest leaf is too unlike it"
    elif reader.value("SELECT EXISTS (FROM topic_centres)"):
        facts["why"] = "its words are unknown, or like no leaf at all"
    else:
        return [Section("Topic", facts | {"why": "there are no topics; the notes of `attention run` say why"})]
    facts["kind"] = judged["kind"]
    role = "nearest" if leaf is None else "runner_up"
    if rival is not None:
        facts[role] = " > ".join(topic_path(reader, rival))
        facts |= {f"{role}_id": rival, f"{role}_similarity": judged["runner_up_similarity"]}
    return [
        Section("Topic", facts, note=note),
        _nearest(reader, rival if leaf is None else leaf, vector),
        _pulls(reader, words, leaf, rival, role),
    ]


def _nearest(reader: Reader, leaf: int | None, vector: list[float] | None) -> Section:
    rows = vector and reader.rows(
        f"""SELECT attention, users, list_cosine_similarity(vector::FLOAT[], $vector::FLOAT[]) AS cosine
        FROM topic_members JOIN attention_vectors USING (attention) JOIN attentions USING (attention)
        WHERE topic_id = $leaf AND cosine > 0 ORDER BY cosine DESC, attention LIMIT {NEAREST}""",
        leaf=leaf,
        vector=vector,
    )
    return Section("The leaf's attentions nearest to it", rows=rows or [])


def _pulls(reader: Reader, words: list[str], leaf: int | None, rival: int | None, role: str) -> Section:
    rows = reader.rows(
        f"""WITH words AS (
            SELECT word, length, vector::FLOAT[] AS vector FROM (
                SELECT word, length, vector, true AS own FROM word_vectors
                UNION ALL SELECT word, length, vector, false FROM general_word_vectors)
            WHERE list_contains($words::TEXT[], word)
            QUALIFY row_number() OVER (PARTITION BY word ORDER BY own DESC) = 1 AND length > 0),
        cosines AS (
            SELECT word, length, topic_id, list_cosine_similarity(words.vector, centres.vector::FLOAT[]) AS cosine
            FROM words, topic_centres centres),
        pulls AS (
            SELECT word, length / sum(length) OVER () AS weight, max(cosine) FILTER (topic_id = $leaf) AS to_leaf,
                max(cosine) FILTER (topic_id = $rival) AS to_rival,
                first(topic_id ORDER BY cosine DESC, topic_id) AS topic_id
            FROM cosines GROUP BY word, length)
        SELECT word, weight, to_leaf AS to_its_leaf, to_rival AS to_{role}, name AS nearest_leaf
        FROM pulls JOIN louvain_hierarchy USING (topic_id) ORDER BY round(weight, 6) DESC, word""",
        words=words,
        leaf=leaf,
        rival=rival,
    )
    note = "`weight` is the word's share of the query. The other figures are its cosines with the leaves' centres."
    return Section("How its words pull", rows=rows, note=note if rows else "")


def _clicks(reader: Reader) -> Section:
    """Each site with the leaf that most often leads there."""
    rows = reader.rows(
        f"""WITH clicked AS (
            SELECT site, count(DISTINCT user_id) AS users, count(*) AS searches FROM evidence WHERE site NOTNULL
            GROUP BY 1 ORDER BY users DESC, searches DESC, site LIMIT {SHOWN})
        SELECT site, users, searches, name AS topic, weight AS topic_share
        FROM clicked LEFT JOIN site_topics USING (site) LEFT JOIN louvain_hierarchy USING (topic_id)
        QUALIFY row_number() OVER (PARTITION BY site ORDER BY weight DESC, topic_id) = 1
        ORDER BY users DESC, searches DESC, site"""
    )
    return Section("Sites clicked", rows=rows)
