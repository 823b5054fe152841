import io
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from numpy.testing import assert_allclose
from report.summaries import die, fact, labelled, margin, weights

from leastsurprise.errors import InputError
from leastsurprise.report.page import Axis
from leastsurprise.report.plots import figure
from leastsurprise.report.report import Report
from leastsurprise.report.summary import Profile, Summary

MARKUP = "\"'><script src=x>alert(1)</script>{{ 1 }}$\\x$"


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found, self.text = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text.append(data)


def test_labels_stay_text_and_the_page_loads_nothing():
    html = Report(labelled(MARKUP)).to_html()
    page = Elements(html)
    assert MARKUP in page.text
    assert not {tag for tag, _ in page.found} & {"script", "link", "img", "iframe"}
    assert not {name for _, attrs in page.found for name in attrs} & {"src", "href"}
    assert "url(" not in html


def test_any_label_can_be_saved_as_utf8():
    assert b"a\\ud800\\x00" in Report(labelled("a\ud800\x00")).to_html().encode()


def test_a_notebook_gets_a_fragment_whose_styles_stay_inside_it():
    html = Report(die())._repr_html_()
    assert not {tag for tag, _ in Elements(html).found} & {"html", "head", "body", "meta"}
    (css,) = re.findall("<style>(.*?)</style>", html, re.DOTALL)
    selectors = ",".join(re.findall(r"([^{}]+)\{", css.replace("@media print {", ""))).split(",")
    assert len(selectors) > 20
    assert all(selector.split()[0] == ".leastsurprise" for selector in selectors)
    assert html.strip() in Report(die()).to_html()


def test_the_pages_bars_are_in_proportion():
    found = re.findall(r'class="after" style="height:([\d.]+)%', Report(die()).to_html())
    heights = np.array(found, dtype=float)
    assert_allclose(heights / heights.sum(), die().profiles[0].after, atol=1e-4)


@pytest.mark.parametrize(
    ("axis", "labels"),
    [
        (Axis(0, 0.26), ["0", "0.05", "0.1", "0.15", "0.2", "0.25"]),
        (Axis(-0.3, 0.3), ["-0.2", "0", "0.2"]),
        (Axis(1e6 + 0.1, 1e6 + 0.69), ["1,000,000.2", "1,000,000.4", "1,000,000.6"]),
        (Axis(0, 0), []),
    ],
)
def test_ticks_are_round_and_distinct(axis, labels):
    assert [label for _, label in axis.ticks()] == labels


def test_the_die_is_plotted_as_two_histograms_beside_its_gaps():
    bars, gaps = figure(die()).axes
    before, after = ([bar.get_height() for bar in series] for series in bars.containers)
    assert_allclose(before, 1 / 6)
    assert_allclose(after, die().profiles[0].after)
    dots = {line.get_label(): line.get_xdata() for line in gaps.lines}
    assert_allclose(dots["before"], [(3.5 - 4) / 2, 0])
    assert_allclose(dots["after"], 0)


def test_a_sample_is_plotted_with_its_weights_and_its_largest_gaps():
    levels = {f"state {i}": (20, 0.016) for i in range(50)} | {"last": (20, 0.2)}
    spread = weights([1] * 70 + [3] * 30, bins=2)
    histogram, gaps = figure(Summary("t", margin("s", levels), weights=spread)).axes
    outline = [[1, 0], [1, 70], [2, 70], [2, 30], [3, 30], [3, 0]]
    assert histogram.lines[0].get_xydata().tolist() == outline
    assert gaps.get_title("left") == "25 largest of 51 gaps"
    assert gaps.get_yticklabels()[-1].get_text() == "s: last"


def test_values_that_are_not_finite_are_left_out_of_charts():
    profiles = (
        Profile("x", np.array([0.0, 0.5, 1.0]), None, np.array([np.inf, 0.7, 0.5])),
        Profile("y", np.array([0.0, 1.0]), None, np.full(2, np.nan)),
    )
    summary = Summary("t", (fact(before=np.nan),), profiles=profiles)
    (axes,) = figure(summary).axes
    assert axes.lines[0].get_xydata().tolist() == [[0.5, 0.7], [1.0, 0.5]]
    assert not re.search(r"\b(nan|inf)\b", Report(summary).to_html())


def test_dollar_signs_are_not_read_as_mathematics():
    picture = io.StringIO()
    figure(labelled("$\\x$\x1b")).savefig(picture, format="svg")
    assert "$\\x$\\x1b" in picture.getvalue()


def test_a_plot_shows_in_a_notebook_without_pyplot():
    plot = figure(die())
    assert plot.canvas.manager is None
    assert plot._repr_png_().startswith(b"\x89PNG")


def test_an_empty_summary_has_nothing_to_plot():
    with pytest.raises(InputError, match="nothing to plot"):
        figure(Summary("t"))
