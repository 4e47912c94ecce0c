from unittest import mock

import pytest
from playwright.sync_api import sync_playwright

from moderator.classifier.recipes import load_recipe
from moderator.evaluation.comparing import Comparison
from moderator.evaluation.measures import summary
from moderator.evaluation.outcomes import LabelledCorpus
from moderator.evaluation.report import render_report
from moderator.training import svm
from tests.evaluation.posts import made_up
from tests.server.browsing import PHONE, launch


@pytest.fixture(scope="module")
def report():
    posts = LabelledCorpus.of(made_up(700))
    comparison = Comparison(posts, LabelledCorpus.of(made_up(40, seed=1)), try_thresholds=True)
    with mock.patch.object(svm, "MAX_SVM_ROWS", 400):
        outcome = comparison.run(load_recipe("paper"))
        return render_report(["posts"], [outcome], [summary(outcome)], posts, comparison).decode(), outcome


def test_a_large_file_gives_the_papers_a_sample_and_keeps_its_test_posts(report):
    page, outcome = report
    assert "A sample of 400 posts was used" in page
    assert f"Seconds to classify {len(outcome.score)} posts" in page


def test_it_can_be_read_on_a_phone(report):
    with sync_playwright() as playwright:
        page = launch(playwright, "chromium").new_page(**PHONE)
        page.set_content(report[0])
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        hidden = page.locator(".scrolls").evaluate_all("boxes => boxes.map(box => box.scrollWidth - box.clientWidth)")
        scales = page.locator("img").evaluate_all("plots => plots.map(plot => plot.width / plot.naturalWidth)")
    assert max(hidden) == 0
    assert min(scales) * 13.3 > 11  # at their natural size, the plots' text is 13.3 pixels high
