"""Small made-up logs for the tests of senses and names."""

from attention_assets_tests.folders import build, make_folder, rows

EVERYDAY = """violin lessons, garden hose, tomato soup, hiking boots, piano music, kitchen sink, puppy food,
home office, home loans, american history, american flag, blue paint, cross stitch, prom hairstyles, summer dresses,
prom dress, space telescope, violin strings, chicken soup, leather boots"""


def searches(query, users, *sites, day=1):
    """Each user searches once, and clicks the next of the sites in turn."""
    time = f"2026-01-{day:02d} 10:00:00"
    return [(f"{query}-{user}", query, time, *([sites[user % len(sites)]] if sites else [])) for user in range(users)]


def background():
    return [row for query in EVERYDAY.split(",") for row in searches(query.strip(), 4)]


def built(root, log, **files):
    folder = make_folder(root, {"logs/log.tsv": log, **{f"{name}.toml": text for name, text in files.items()}})
    build(folder, "query_keywords")
    return folder


def keywords(folder, query):
    """The query's (attention, synset) pairs, in order."""
    return rows(
        folder,
        """SELECT attention, q.synset FROM query_keywords q JOIN keywords USING (keyword_id)
        WHERE query = ? ORDER BY first_word, last_word DESC""",
        query,
    )


def notes(folder):
    return " ".join(note for _, note in rows(folder, "FROM build_notes WHERE step = 'query_keywords'"))
