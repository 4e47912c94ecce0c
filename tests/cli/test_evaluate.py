import json
import os
import pty
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

from moderator.classifier.model_file import save_model
from moderator.classifier.recipes import load_recipe
from moderator.post import Example, Label
from moderator.training.train import train
from tests.evaluation.posts import RUDE, made_up, write_posts


@pytest.fixture
def posts(tmp_path):
    return write_posts(tmp_path / "posts.jsonl", made_up())


@pytest.fixture
def model(tmp_path):
    save_model(train(made_up(100), load_recipe("paper")).model, tmp_path / "half.model")
    return tmp_path / "half.model"


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_model_is_judged_on_the_posts_that_it_has_not_seen(run, posts, model):
    [record] = records(run("evaluate", posts, "--model", model))
    assert (record["posts"], record["left_out"]["trained_on"]) == (100, 100)
    assert sum(record["confusion"]["harmful"].values()) == 33
    assert record["intervals"]["f1"][0] < record["f1"] < record["intervals"]["f1"][1]


def test_the_current_model_is_judged_with_the_users_thresholds(run, posts, home):
    (home / "config.toml").write_text("[thresholds]\nharmful = 1e-30\n")
    [record] = records(run("evaluate", posts))
    assert (record["name"], record["recall"]) == ("bundled.model", 1)


def test_recipes_are_compared_by_cross_validation_or_on_a_test_file(run, posts, tmp_path):
    compared = records(run("evaluate", posts, "--recipe", "graham", "--recipe", "joachims"))
    assert [(record["name"], record["posts"]) for record in compared] == [("graham", 200), ("joachims", 200)]
    test = write_posts(tmp_path / "test.jsonl", made_up(50, seed=1) + made_up(3))
    [record] = records(run("evaluate", posts, "--recipe", "graham", "--test", test))
    assert (record["posts"], record["left_out"]["trained_on"]) == (50, 3)


def test_a_terminal_gets_a_table(posts, model):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "moderator", "evaluate", posts, "--model", model]
    subprocess.run(command, stdout=theirs, check=True, timeout=120)
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert "Minimum Bayes error" in shown
    assert "Left out: trained on" in shown


def test_a_bad_row_is_named_and_the_rest_are_judged(run, posts, model):
    posts.write_text(posts.read_text() + "{broken\n")
    done = run("evaluate", posts, "--model", model, status=1)
    assert "line 201" in done.stderr
    assert records(done)[0]["posts"] == 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "half.model"], "20 trained on"),
        (["--recipe", "graham"], "needs 10 different harmful posts"),
        (["--recipe", "graham", "--model", "half.model"], "one or the other"),
        (["--test", "few.jsonl"], "--test needs --recipe"),
        (["--report", "few.jsonl"], "ends in .html"),
        (["--report", "nowhere/report.html"], "folder is missing"),
        (["--report", "report.html", "--base-rate", "5"], "between 0 and 1"),
    ],
)
def test_refusals(arguments, message, run, model, tmp_path):
    write_posts(tmp_path / "few.jsonl", made_up(20))
    assert message in run("evaluate", "few.jsonl", *arguments, status=2, cwd=tmp_path).stderr


def test_the_report_in_a_browser(run, tmp_path):
    markup = "と".join(RUDE) + "<script>document.title='x'</script><b>"
    long = "天気。" * 300 + "と".join(RUDE[::-1])
    examples = [*made_up(), Example(markup, Label.HARMLESS), Example(long, Label.HARMLESS)]
    posts, report = write_posts(tmp_path / "投稿.jsonl", examples), tmp_path / "report.html"
    done = run("evaluate", posts, "--recipe", "robinson-fisher", "--report", report, "--base-rate", "0.01")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
        quoted = page.locator(".post[lang=ja]").all_text_contents()
        assert markup in quoted
        assert "…" + long[-400:] in quoted
        assert page.locator("script, .post b").count() == 0
        assert "馬鹿" in "".join(page.locator(".post mark:not(.harmless)").all_text_contents())
        methods = page.locator("#comparison tbody th").all_text_contents()
        assert methods == ["Proposed (paper)", "Graham alone", "Robinson alone", "Joachims"]
        removed_rightly = page.locator(".thresholds td").nth(1).text_content()
        assert int(removed_rightly) == round(100 * records(done)[0]["recall"])


def test_a_file_too_small_to_train_on_still_gets_its_report(run, model, tmp_path):
    posts = write_posts(tmp_path / "few.jsonl", made_up(12, seed=1))
    run("evaluate", posts, "--model", model, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.search(r'<img alt="[^"]*half.model[^"]*decision regions"', page)
    assert "They were not run, because each model needs" in page


def test_without_the_plots_extra_the_report_is_refused_and_tune_still_works(run, posts, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['matplotlib'] = sys.modules['jinja2'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "pip install 'jinja2>=" in run("evaluate", posts, "--report", tmp_path / "report.html", status=2).stderr
    assert "pip install 'jinja2>=" in run("tune", posts, "--recipe", "graham", cwd=tmp_path).stderr
    assert load_recipe(str(tmp_path / "tuned.toml")).decision == "graham"
