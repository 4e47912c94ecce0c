import shlex

import pytest

from moderator import Moderator
from moderator.errors import ModeratorError
from moderator.moderation.labelling import forget
from moderator.nightly import registry
from moderator.nightly.retrain import Request, retrain
from moderator.nightly.runs import recent_runs
from moderator.post import Label, LabelSource
from moderator.store import Batch, Store
from moderator.verdicts import HARMFUL, OK
from tests.crawler.forums import lines, running_nginx
from tests.nightly.forum import SLANG, Forum, holding_common_word, marked, unlabelled
from tests.parallel.test_cluster import local_cluster
from tests.posts import sentences
from tests.storing import save_samples


def night(**request):
    return retrain(None, Request(**request))


def undo(**which):
    with Store.open() as store:
        assert store.labels.withdraw(store.labels.standing(**which))


@pytest.fixture
def forum():
    forum = Forum()
    forum.traffic, forum.first = unlabelled(forum.posts(300)), forum.posts(700)
    forum.save(forum.traffic + forum.first)
    return forum


@pytest.fixture
def trained(forum):
    assert night().decision == "promoted"
    return forum


POISONS = {
    "a third of all labels flipped": lambda forum: forum.flipped(forum.first, 1 / 3),
    "a third of the new labels flipped": lambda forum: forum.flipped(forum.posts(400), 1 / 3),
    "a common word marked harmful": lambda forum: holding_common_word(forum.first + forum.traffic),
}


@pytest.mark.parametrize("first_night", [True, False], ids=["first night", "later night"])
@pytest.mark.parametrize("poison", POISONS)
def test_poison_is_refused_and_named_until_it_is_undone(forum, poison, first_night):
    if not first_night:
        night()
    before = Moderator.load().model_id
    forum.save(forum.posts(100))
    batch = forum.save(POISONS[poison](forum), "thief")

    refused, again = night(), night()
    assert (refused.decision, refused.suspects[0].batch) == ("refused", batch)
    assert (again.decision, again.reasons, again.suspects) == ("refused", refused.reasons, refused.suspects)
    assert "train" not in again.seconds
    assert Moderator.load().model_id == before

    undo(batch=batch)
    assert night().decision == "promoted"


@pytest.mark.parametrize("traffic", [0, 300])
def test_a_first_import_with_a_third_flipped_is_refused(traffic):
    forum = Forum()
    batch = forum.save(unlabelled(forum.posts(traffic)) + forum.flipped(forum.posts(700), 1 / 3))
    run = night()
    assert (run.decision, [suspect.batch for suspect in run.suspects]) == ("refused", [batch])


@pytest.mark.parametrize("first_night", [True, False], ids=["first night", "later night"])
def test_slang_is_promoted_and_learnt(forum, first_night):
    if not first_night:
        night()
    moderator, unseen = Moderator.load(), forum.post(None, SLANG).text
    assert moderator.score(unseen)["verdict"] == "ok"
    forum.save([forum.post(Label.HARMFUL, SLANG) for _ in range(60)] + forum.posts(60))
    assert night().decision == "promoted"
    result = moderator.score(unseen)
    assert (result["verdict"], list(result["categories"])) == ("review", ["other"])


def test_new_slang_does_not_make_up_for_poison(trained):
    trained.save([trained.post(Label.HARMFUL, SLANG) for _ in range(150)] + holding_common_word(trained.first))
    assert night().decision == "refused"


def test_slips_are_promoted_and_every_label_is_learnt_from(trained):
    for _ in range(3):
        trained.save(trained.flipped(trained.posts(200), 0.03))
        assert night().decision == "promoted"
    assert Moderator.load().judge.model.posts.sum() == 1300


def test_slow_poison_adds_up_however_few_models_are_kept(trained, home):
    (home / "config.toml").write_text("[retrain]\nkeep = 1\n")
    poison, decisions = holding_common_word(post for post in trained.first if post.label == Label.HARMLESS), []
    for start in 0, 6:
        trained.save(poison[start : start + 6], "thief")
        decisions.append((run := night()).decision)
    assert decisions == ["promoted", "refused"]
    assert run.reasons[0].startswith("12 labels reverse earlier ones")
    assert [(suspect.author, suspect.contrary) for suspect in run.suspects] == [("thief", 6)]


def test_the_suggested_undo_spares_the_good_labels_of_the_same_batch(forum, run):
    batch = Batch.start(LabelSource.MODERATOR, "shared account")  # as the server's, which lasts all day

    def label(posts):
        with Store.open() as store:
            save_samples(store, "forum", posts, batch=batch)

    label(forum.posts(30) + [forum.post(Label.HARMFUL, SLANG) for _ in range(10)])
    assert night().decision == "promoted"
    poison = holding_common_word(post for post in forum.first if post.label == Label.HARMLESS)
    label(forum.posts(30) + poison)
    [suspect] = night().suspects
    assert f'"withdrawn":{len(poison)},' in run(*shlex.split(suspect.undo)[1:]).stdout
    assert night().decision == "promoted"
    assert Moderator.load().judge.model.posts.sum() == 700 + 70
    assert "no run names" in run("label", "--undo", "--suspect", "1", status=2).stderr


def test_corrected_labels_do_not_count_in_the_figures():
    forum = Forum()
    posts = forum.posts(100)
    forum.save([marked(post, Label.HARMFUL) for post in posts[1:6]])
    forum.save(posts, source=LabelSource.MODERATOR)
    run = night()
    assert run.decision == "promoted"
    assert (run.figures["compared_posts"], run.figures["average_precision"]) == (100, 1)


def test_a_model_from_scratch_is_checked_on_the_reference_posts(forum):
    run = night(from_scratch=True)
    assert run.decision == "refused"
    assert any("self_harm reference posts" in reason for reason in run.reasons)


def test_a_model_that_flags_a_third_of_the_forum_is_refused():
    forum = Forum()
    forum.save(unlabelled([forum.post(None, SLANG) for _ in range(100)] + forum.posts(200)))
    batch = forum.save([forum.post(Label.HARMFUL, SLANG) for _ in range(20)])
    run = night()
    assert "share of your recent posts that is flagged" in run.reasons[0]
    assert [suspect.batch for suspect in run.suspects] == [batch]


def test_labels_given_one_by_one_are_named_by_their_author(trained, run):
    trained.save(trained.posts(10), "a thief", LabelSource.MODERATOR)
    poison = holding_common_word(post for post in trained.first if post.label == Label.HARMLESS)
    for post in poison:
        trained.save([post], "a thief", LabelSource.MODERATOR)
    [suspect] = night().suspects
    assert (suspect.batch, suspect.author, suspect.contrary) == (None, "a thief", len(poison))
    assert f'"withdrawn":{len(poison)},' in run(*shlex.split(suspect.undo)[1:]).stdout
    assert night().decision == "promoted"


def test_force_overrules_once_and_for_the_nights_after(trained):
    trained.save(holding_common_word(trained.first + trained.traffic))
    forced = night(force=True)
    assert (forced.decision, forced.forced) == ("promoted", True) and forced.reasons
    trained.save([post for post in trained.posts(60) if not holding_common_word([post])])
    assert night().decision == "promoted"


@pytest.mark.parametrize("slips", [0, 0.01])
@pytest.mark.parametrize("slang", [[], [SLANG, "ギャヌロ", "ヌボゾン", "ペギュラ", "ヂョルバ"]], ids=["plain", "slang"])
def test_labels_with_no_close_call_leave_other_posts_judged_as_before(slang, slips):
    forum = Forum()
    forum.save(forum.flipped(forum.posts(700), slips) + [forum.post(Label.HARMFUL, word) for word in slang * 15])
    assert night().decision == "promoted"
    assert (Moderator.load().judge.decide(sentences("harmless")).verdict == HARMFUL).mean() < 0.02
    assert (Moderator.load().judge.decide(sentences("harmful")).verdict == OK).mean() < 0.1


def test_nothing_new_trains_nothing(trained):
    trained.save(unlabelled(trained.posts(50)))
    run = night()
    assert (run.decision, list(run.seconds)) == ("unchanged", ["collect", "dictionary"])


def test_nights_of_stop_word_labels_do_not_drift(trained, home):
    (home / "config.toml").write_text("[retrain]\nstop_words = true\nkeep = 2\n")
    texts, moderator = [post.text for post in trained.posts(500)], Moderator.load()
    before = moderator.judge.decide(texts).verdict
    for _ in range(3):
        trained.save(unlabelled(trained.posts(60)))
        run = night()
        assert run.decision == "promoted" and run.counts["stop_word_changes"]
    assert (moderator.judge.decide(texts).verdict != before).mean() < 0.02
    assert len(registry.cards()) == len(list(registry.folder().glob("*.model"))) <= 3


@pytest.mark.parametrize(("size", "message"), [(0, "has no labels"), (3, "needs 10 of each"), (40, "needs 10 of each")])
def test_a_handful_of_labels_says_what_is_needed(size, message):
    forum = Forum()
    forum.save(unlabelled(forum.posts(5)) + forum.posts(size))
    with pytest.raises(ModeratorError, match=message):
        night(from_scratch=True)
    assert (registry.current(), recent_runs(1)[0]["decision"]) == ("bundled", "failed")


def test_unlabelled_posts_stand_in_for_harmless_labels():
    forum = Forum()
    forum.save(unlabelled(forum.posts(500)) + [forum.post(Label.HARMFUL, SLANG) for _ in range(25)])
    assert night().decision == "promoted"
    slang, plain = Moderator.load().score_many([forum.post(None, SLANG).text, forum.post(None).text])
    assert slang["verdict"] != "ok" and plain["verdict"] == "ok"


def test_a_worse_recipe_needs_force_and_then_stays(trained, tmp_path):
    recipe = tmp_path / "weak.toml"
    recipe.write_text('base = "graham"\n[graham]\nthreshold = 400\n')
    refused = night(recipe=str(recipe))
    assert (refused.decision, refused.suspects) == ("refused", [])
    assert night().decision == "unchanged"

    assert night(recipe=str(recipe), force=True).decision == "promoted"
    recipe.unlink()
    trained.save(trained.posts(10))
    assert night().decision == "promoted"
    assert Moderator.load().judge.model.recipe.graham.threshold == 400


@pytest.mark.parametrize("asked", [{"recipe": "paper"}, {"recipe": "joachims"}, {"from_scratch": True}], ids=str)
def test_other_ways_of_training_persist_and_are_guarded(forum, asked):
    forced = night(force=True, **asked)
    forum.save(forum.posts(50))
    assert night().decision == "promoted"
    card = registry.current_card()
    assert (card.recipe, card.from_scratch) == (asked.get("recipe", "default"), "from_scratch" in asked)
    assert (card.built_on, card.baseline) == (None, forced.model)
    forum.save(forum.flipped(forum.first, 1 / 3))
    assert night().decision == "refused"


def test_a_pinned_model_stays_and_is_never_pruned(trained, home):
    (home / "config.toml").write_text("[retrain]\nkeep = 1\n")
    pinned = registry.use(registry.current()[:6])
    for _ in range(2):
        trained.save(trained.posts(20))
        assert night(force=True).decision == "held"
    held = night()
    assert (held.decision, Moderator.load().model_id) == ("held", pinned)
    assert registry.unpin()
    assert (night().decision, Moderator.load().model_id) == ("promoted", held.model)


def test_a_model_forced_under_a_pin_is_the_baseline_until_another_is_chosen(forum, home):
    (home / "config.toml").write_text("[retrain]\nkeep = 1\n")
    registry.use("bundled")
    forum.save(holding_common_word(forum.first + forum.traffic))
    forced = night(force=True)
    assert (forced.decision, forced.forced) == ("held", True)
    forum.save([post for post in forum.posts(30) if not holding_common_word([post])])
    assert night().decision == "held"
    registry.unpin()
    assert (night().decision, registry.current_card().baseline) == ("promoted", forced.model)

    registry.use("bundled")
    assert night(force=True).forced
    registry.use("bundled")
    assert night().decision == "refused"


def test_a_damaged_model_is_replaced(trained):
    model_id = registry.current()
    registry.path_of(model_id).write_bytes(b"junk")
    night()
    assert Moderator.load().model_id == model_id


def test_a_forgotten_post_leaves_no_text_in_the_home_folder(forum, home):
    post = forum.post(Label.HARMFUL, "秘密の合言葉")
    forum.save([post])
    night()
    with Store.open() as store:
        forget(store, [("forum", post.id)])
    assert not [path for path in home.rglob("*") if path.is_file() and "秘密の合言葉".encode() in path.read_bytes()]
    assert night().decision == "promoted"
    assert Moderator.load().judge.model.posts.sum() == len(forum.first)


def test_a_failing_site_or_another_crawl_does_not_stop_the_night(forum, home, tmp_path, run):
    with running_nginx(tmp_path) as nginx:
        nginx.thread(lines(1, 2, 3))
        sites = [f'[[sites]]\nname = "{name}"\nurl = "{nginx.url}/{name}/"\ndelay = 0\n' for name in ("gone", "tea")]
        (home / "config.toml").write_text("".join(sites))
        assert "gone: failed" in run("retrain", status=1).stderr
        [record] = recent_runs(1)
        assert (record["decision"], record["counts"]["collected"]) == ("promoted", 3)
        with Store.open() as store, store.db.lock("crawl", wait=False):
            assert "another crawl" in night().notes[0]


def test_counting_on_a_cluster_gives_the_same_model(forum):

    with local_cluster(1, processes=False, protocol="tcp") as dask:
        model_id = night(scheduler=dask.scheduler_address).model
        assert dask.scheduler.n_tasks
    with Store.open() as store:
        store.dictionary.update(store.dictionary.built_state().settings, rebuild=True)
    assert night().model == model_id
