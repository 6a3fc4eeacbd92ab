import duckdb
import pytest

from attention_assets.errors import UserError
from attention_assets.evaluation.labels import score_queries, score_running_text

CORPUS = """<corpus><text><sentence><wf>the</wf>
<instance id="a" lemma="bank" pos="NOUN">bank</instance><instance id="b" lemma="zzyx" pos="NOUN">zzyx</instance>
<instance id="c" lemma="violin" pos="NOUN">violin</instance></sentence></text></corpus>"""


@pytest.fixture
def db():
    db = duckdb.connect()
    db.execute("CREATE TABLE query_keywords (query TEXT, first_word SMALLINT, last_word SMALLINT, synset TEXT)")
    db.execute("INSERT INTO query_keywords VALUES ('fox violin', 0, 0, NULL), ('fox violin', 1, 1, 'violin.n.01')")
    return db


def figures(frame, method, length="all"):
    return frame.filter(method=method, length=length).select("words", "precision", "recall", "f1").row(0)


def test_a_sense_for_a_name_costs_precision(db, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text(
        "query,position,noun_senses\nfox violin,0,\nFox violin,1,violin.n.01|x.n.01\ncello,0,cello.n.01\n"
    )
    scores = score_queries(db, labels)
    assert figures(scores, "first sense") == pytest.approx((3, 2 / 3, 1, 0.8))
    assert figures(scores, "first sense", "2") == pytest.approx((2, 1 / 2, 1, 2 / 3))
    assert figures(scores, "default") == (3, 1, 1, 1)


def test_a_word_without_an_answer_costs_recall(tmp_path):
    (tmp_path / "text.xml").write_text(CORPUS)
    (tmp_path / "keys.txt").write_text("a bank%1:14:00::\nb bank%1:14:00::\nc violin%1:06:00::\n")
    scores = score_running_text(tmp_path / "text.xml", tmp_path / "keys.txt")
    assert figures(scores, "first sense") == pytest.approx((3, 1 / 2, 1 / 3, 0.4))


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", "query,position,noun_senses\ncello,first,\n"])
def test_a_wrong_label_file_is_the_users_error(db, tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(UserError, match=r"labels\.csv"):
        score_queries(db, tmp_path / "labels.csv")
