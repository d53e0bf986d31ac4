from detoxeval.baselines.registry import without
from detoxeval.config.schema import Limits, Reading
from detoxeval.ingest.headers import SUBMISSION
from detoxeval.ingest.reader import Reader, read_lexicon
from detoxeval.ingest.uploads import read_upload


def test_words_are_lower_cased_and_the_lexicon_is_not():
    assert without({"darn", "Heck"}, " DARN  it,\theck darn! ", "en") == " it, heck darn! "
    assert without({"笨蛋"}, "你这个笨蛋错了", "zh") == "你这个错了"


def test_it_equals_the_tasks_own_baseline(shared):
    def read(name):
        return Reader(SUBMISSION, Reading()).read(read_upload(shared / "data" / name, Limits()))

    lexicon = read_lexicon(read_upload(shared / "data/lexicon", Limits()), Limits())
    theirs = read("pan2025/submissions/baseline_delete_dev.zip")
    assert len(theirs) == 9_000
    assert [
        row.line for row in theirs if without(lexicon, row.source, row.lang) != row.texts[0]
    ] == []
