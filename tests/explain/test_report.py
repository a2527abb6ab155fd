import base64
import re
from html.parser import HTMLParser

import numpy as np
import pytest

import nearkin

pytestmark = pytest.mark.filterwarnings("error")


class Page(HTMLParser):
    """A report's tags, and all of its text, that of its pictures included."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces, self.pictures = set(), [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, value in attributes:
            if name in ("src", "href"):
                assert value.startswith("data:image/svg+xml;base64,")
                self.pictures.append(base64.b64decode(value.partition(",")[2]).decode())
                self.feed_picture(self.pictures[-1])

    def feed_picture(self, picture):
        assert "<script" not in picture
        self.pieces += re.findall(r">([^<]*)</text>", picture)

    def handle_data(self, data):
        self.pieces.append(data)


def page_of(model, folder, *arguments, **settings):
    model.report(folder / "report.html", *arguments, **settings)
    return Page(folder / "report.html")


def test_the_command(run, examples, tmp_path):
    model, test = tmp_path / "claims.nearkin", examples / "policies_test.csv"
    run(
        "fit",
        examples / "policies.csv",
        "--target",
        "claims",
        "--exposure",
        "exposure",
        "--id",
        "policy",
        "-o",
        model,
    )
    run("report", model, test, "-o", tmp_path / "report.html")
    page, scores = Page(tmp_path / "report.html"), nearkin.load(model).evaluate(test)
    ours, theirs = re.findall(r"Poisson deviance ([\d.]+) ([\d.]+)", page.text)[-1]
    assert float(ours) == pytest.approx(scores.metrics["poisson"], abs=1e-4)
    assert float(theirs) == pytest.approx(scores.baseline["poisson"], abs=1e-4)
    assert len(page.pictures) == 2
    assert len(re.findall(r"Prediction for P\d+", page.text)) == 3
    run("report", model, "--no-training-rows", "-o", tmp_path / "report.html")
    assert not re.search(r"P\d{3}", Page(tmp_path / "report.html").text)
    assert "also an input" in run("report", model, "-o", model, status=2)
    assert "in .html" in run("report", model, "-o", tmp_path / "report.pdf", status=2)


@pytest.mark.parametrize("has_test", [False, True])
def test_training_rows_appear_only_in_the_examples(tmp_path, has_test):
    rows = [f"secret{at},{at}.7319,secret-{'ab'[at % 2]},{at}.5" for at in range(100, 160)]
    rows += ["secret1,101.7319,SECRET-A,7.5", "secret2,177.7319,secret-b,987654"]
    train, test = tmp_path / "train.csv", tmp_path / "test.csv"
    train.write_text("\n".join(['A "secret" title', "", "id,x,kind,y", *rows]))
    test.write_text(train.read_text() + "\nnew,99999,secret-a,1")
    model = nearkin.fit(train, "y", id="id", k=1)
    assert "secret" in " ".join(model.info()["notices"])
    arguments = [test] * has_test
    without = page_of(model, tmp_path, *arguments, training_rows=False)
    before, _, inside = page_of(model, tmp_path, *arguments).text.partition("Only this section")
    for text in (without.text, before):
        assert not re.search(r"(?i)secret|\.7319|987,?654", text)
    assert "secret" in inside
    # Six groups of ten rows, and one mark in the legend.
    assert without.pictures[-1].count('style="fill: #0072b2') <= 7


def test_text_stays_text(tmp_path):
    bad = "</title><script>$^$"
    values = np.random.default_rng(0).normal(size=40)
    table = {"id": [f"{bad}{at}" for at in range(40)], f"x{bad}": values}
    table[f"y{bad}"] = np.where(values > 0, f"{bad}1", "<b>").tolist()
    page = page_of(nearkin.fit(table, f"y{bad}", id="id", k=3), tmp_path, table)
    assert not page.tags & {"script", "b"}
    assert f"Predicting y{bad} from" in page.text


@pytest.mark.parametrize("rows", [1, 2, 3, 6])
@pytest.mark.parametrize("responses", [[1.5, 1.5, 1.5, 1.5, 1.5, 1.5], list("abaabb")])
def test_tiny_tables(tmp_path, rows, responses):
    table = {"x": list(range(rows)), "y": responses[:rows]}
    for k in {1, rows}:
        page = page_of(nearkin.fit(table, "y", k=k, ties="error", vote_ties="error"), tmp_path)
        assert f"Training rows {rows}" in page.text
        assert ("Prediction for training row" in page.text) == (k < rows)
        assert not re.search(r"\b(nan|inf)\b", page.text)


def test_a_weights_function_is_set_beside_equal_weights(tmp_path, examples):
    model = nearkin.fit(examples / "homes.csv", "price", k=3, weights=lambda d: 1 / (1 + d))
    assert re.search("custom weights.*uniform weights", page_of(model, tmp_path).text)


def test_the_same_model_gives_the_same_page(tmp_path, examples):
    pages = []
    for name in ("first.html", "second.html"):
        nearkin.fit(examples / "homes.csv", ["price", "age"], k=4).report(tmp_path / name)
        pages.append((tmp_path / name).read_bytes())
    assert pages[0] == pages[1]
