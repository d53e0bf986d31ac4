import pytest
from support.campaigns import Campaign
from support.tables import answers, make_rows

AWKWARD = [
    "=1+1",
    "<r>bold</r>",
    "<img src=x onerror=alert(1)> $text_2",
    "007",
    "two\nlines _x000D_",
]
ROWS = make_rows(("en", "de"), size=14)
ROWS = [(f"{source} of some length", reference, lang) for source, reference, lang in ROWS]


@pytest.fixture(scope="session")
def dealt_once(tmp_path_factory):
    """`twin` gives `alpha`'s outputs, and `odd` awkward ones, an empty one, and no German."""
    campaign = Campaign.create(tmp_path_factory.mktemp("dealt") / "campaign", ROWS)
    campaign.submit("twin", answers(ROWS, "alpha"))
    texts = [*AWKWARD, "", *(f"odd {at}" for at in range(8))]
    campaign.submit("odd", [(row[0], text, "en") for row, text in zip(ROWS, texts, strict=False)])
    people = [word for name in ("ann", "bob", "cy", "dee=en") for word in ("--annotator", name)]
    campaign.said = campaign.call("annotate", *people)
    campaign.configure(human_labels="annotation/round1", statistics={"trials": 2_000})
    campaign.update()
    return campaign


@pytest.fixture
def dealt(dealt_once, tmp_path):
    campaign = dealt_once.copy(tmp_path / "dealt")
    campaign.round = campaign.root / "annotation/round1"
    return campaign


@pytest.fixture
def labels():
    """`alpha` is right in every row. `beta` changes the meaning of all but every fourth."""

    def of_item(item):
        team, row = item["written_by"][0]
        return (0.5 if team == "odd" else 1), int(team != "beta" or row % 4 == 0), row % 7 > 0

    return of_item


@pytest.fixture(autouse=True)
def unsaved_figures(monkeypatch):
    """Saving takes most of a run with labels. tests/judge checks the meta-evaluation's figures."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
