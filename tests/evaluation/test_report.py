from moderator.classifier.recipes import load_recipe
from moderator.evaluation.comparing import Comparison
from moderator.evaluation.measures import summary
from moderator.evaluation.outcomes import LabelledCorpus
from moderator.evaluation.report import render_report
from moderator.training import svm
from tests.evaluation.posts import made_up


def test_a_large_file_gives_the_papers_a_sample_and_keeps_its_test_posts(monkeypatch):
    monkeypatch.setattr(svm, "MAX_SVM_ROWS", 400)
    posts = LabelledCorpus.of(made_up(700))
    comparison = Comparison(posts, LabelledCorpus.of(made_up(40, seed=1)), try_thresholds=True)
    outcome = comparison.run(load_recipe("paper"))
    page = render_report(["posts"], [outcome], [summary(outcome)], posts, comparison).decode()
    assert "A sample of 400 posts was used" in page
    assert f"Seconds to classify {len(outcome.score)} posts" in page
