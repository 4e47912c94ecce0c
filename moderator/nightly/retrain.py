"""The nightly job: collect, label, count, train, test, and promote."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Annotated

import msgspec
from xxhash import xxh3_64_hexdigest

from moderator.classifier.model_file import load_model, save_model
from moderator.classifier.recipes import Recipe, load_recipe, recipe_names
from moderator.config import Config, Section, home
from moderator.errors import ModeratorError
from moderator.moderation.labelling import label_by_stop_words
from moderator.moderation.settings import ExpirySettings
from moderator.nightly import registry
from moderator.nightly.runs import Run, read_runs
from moderator.parallel.counting import counter_for
from moderator.post import Label
from moderator.store import BusyError, Store
from moderator.store.dictionary import Update
from moderator.store.expiry import expire

if TYPE_CHECKING:
    from moderator.nightly.candidate import Candidate


class RetrainSettings(Section, frozen=True):
    recipe: str | None = None
    from_scratch: bool | None = None
    stop_words: bool = False
    margin: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.03  # as in training/checks.py, which is slow to import
    keep: Annotated[int, msgspec.Meta(ge=1)] = 7


@dataclass(frozen=True)
class Request:
    """What the command line asks for. It overrides config.toml, which overrides how the current model was made."""

    recipe: str | None = None
    from_scratch: bool | None = None
    force: bool = False
    scheduler: str | None = None


def retrain(db: str | None, request: Request, report: Callable[[str], None] = lambda _: None) -> Run:
    """Run the job once, and return the record that it leaves. Raises BusyError, leaving none, if another is running."""
    run = Run(started=datetime.now(UTC))
    try:
        with Store.open(db) as store, store.run_lock():
            run.store = store.name
            run.save()
            _Night(store, request, run, report).work()
            run.save()
    except BusyError:
        raise
    except (ModeratorError, OSError) as error:
        run.decision, run.reasons, run.inputs = "failed", [str(error)], None
        with suppress(ModeratorError, OSError):  # the disk may be full, and the first error is the one to show
            run.save()
        if run.notes:  # a site that could not be read is often the cause
            raise ModeratorError("\n".join([str(error), *(f"Note: {note}" for note in run.notes)])) from error
        raise
    return run


class _Night:
    def __init__(self, store: Store, request: Request, run: Run, report: Callable[[str], None]) -> None:
        self._store, self._request, self._run, self._report = store, request, run, report
        self._config = Config.load()
        self._settings = self._config.get("retrain", RetrainSettings, RetrainSettings())
        self._recipe, self._from_scratch = _chosen_recipe(request, self._settings)
        run.recipe = self._recipe.name

    def work(self) -> None:
        run = self._run
        with self._stage("collect"):
            self._collect()
            if days := self._config.get("expiry", ExpirySettings, ExpirySettings()).days:
                run.counts["expired"] = expire(self._store, days)
        run.counts["posts"] = self._store.posts.count()
        if not run.counts["posts"]:
            raise ModeratorError(
                f"the store {self._store.name} holds no posts. If that is not the store you meant,"
                " set MODERATOR_HOME, MODERATOR_DB or --db: cron does not read your shell's settings"
            )
        if self._settings.stop_words:
            with self._stage("stop_words"):
                run.counts["stop_word_changes"] = sum(1 for _ in label_by_stop_words(self._store, report=self._report))
        with self._stage("dictionary"):
            update = self._count()
        # Undoing a label that another hides changes nothing in the dictionary, but it does change the checks.
        standing = sum(size for _, _, size in self._store.labels.batches())
        labels = update.revision, standing, len(self._store.queue.random_sample())
        if not self._request.force and self._repeat_decision(self._inputs(labels)):
            return
        from moderator.nightly.candidate import train_candidate  # a night with nothing new need not load SciPy

        with self._stage("train"):
            candidate = train_candidate(self._store, update, self._recipe, self._from_scratch, self._report)
        with registry.locked():  # so that the model it is tested against is the one that it replaces
            built_on = _id_in_file(registry.BUNDLED) if candidate.on_bundled else None
            baseline = registry.baseline_for(built_on)
            with self._stage("test"):
                self._test(candidate, baseline)
            if run.decision != "refused":
                with self._stage("promote"):
                    self._promote(candidate, baseline, built_on)
            run.inputs = self._inputs(labels)

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._run.seconds[name] = round(time.perf_counter() - started, 3)

    def _collect(self) -> None:
        if not self._config.get("sites", list[object], []):
            return
        from moderator.forums.collect import collect  # the crawler is slow to load
        from moderator.forums.sites import load_sites

        try:
            summaries = collect(self._store, load_sites(self._config), report=self._report)
        except BusyError as error:
            self._run.notes.append(f"collected nothing, as {error}")
            return
        self._run.counts["collected"] = sum(summary.new for summary in summaries)
        self._run.counts["failed_sites"] = sum(bool(summary.failures) for summary in summaries)
        self._run.notes += [message for summary in summaries for message in summary.messages()]

    def _count(self) -> Update:
        dictionary, clues = self._store.dictionary, self._recipe.clues
        with counter_for(self._request.scheduler) as count:
            update = dictionary.update(clues, count=count, report=self._report)
        self._run.counts |= {"new": update.new, "changed": update.changed, "removed": update.removed}
        self._run.counts |= {label.value: number for label, number in dictionary.posts_by_label().items()}
        return update

    def _inputs(self, labels: tuple[str, int, int]) -> str:
        card = registry.card_to_follow()
        models = [
            *map(_id_in_file, (registry.BUNDLED, registry.current())),
            registry.is_pinned(),
            card and card.baseline,
        ]
        settings = [self._recipe, self._from_scratch, self._settings.margin, self._config.scoring.thresholds]
        return xxh3_64_hexdigest(msgspec.json.encode([version("moderator"), labels, models, settings]))

    def _repeat_decision(self, inputs: str) -> bool:
        """With nothing new, training would come to the same end; so a refusal stays a refusal."""
        run, last = self._run, next((run for run in read_runs() if run.inputs), None)
        if not last or last.inputs != inputs:
            return False
        run.inputs = inputs
        run.decision = "unchanged" if last.decision == "promoted" else last.decision
        if run.decision != "unchanged":
            run.reasons, run.suspects, run.figures, run.model = last.reasons, last.suspects, last.figures, last.model
            run.causes = last.causes
            run.notes.append("nothing is new since the last run, so its decision stands")
        return True

    def _test(self, candidate: "Candidate", baseline: str) -> None:
        """Refuse the candidate, or not."""
        from moderator.nightly.gate import run_gate

        self._report("Testing the new model")
        run, card, thresholds = self._run, registry.card_to_follow(), self._config.scoring.thresholds
        result = run_gate(self._store, candidate.model, baseline, thresholds, self._settings.margin, run.name)
        run.reasons, run.causes = result.reasons, result.causes
        run.figures = {name: round(value, 4) for name, value in (candidate.figures | result.figures).items()}
        run.forced = bool(run.reasons) and self._request.force
        if run.reasons and not run.forced:
            run.decision = "refused"
            in_use = (card.recipe, card.from_scratch) if card else ("default", False)
            if (self._recipe.name, self._from_scratch) == in_use:
                run.suspects = result.suspects
            else:
                run.notes.append("the model in use was trained another way, so the labels may not be at fault")
        run.notes += result.notes

    def _promote(self, candidate: "Candidate", baseline: str, built_on: str | None) -> None:
        run, unnamed = self._run, registry.path_of(registry.CANDIDATE)
        registry.prune(self._settings.keep)  # first, so that what a killed run left cannot keep the disk full
        run.model = save_model(candidate.model, unnamed)
        unnamed.replace(registry.path_of(run.model))
        same = run.model == registry.current()
        if same and not run.forced and registry.current_card():
            run.decision = "unchanged"
            return
        card = registry.Card(
            id=run.model,
            made=run.started,
            recipe=self._recipe.name,
            settings=msgspec.to_builtins(self._recipe),
            from_scratch=self._from_scratch,
            forced=run.forced,
            counts=dict(zip(map(str, Label), candidate.model.posts.tolist(), strict=True)),
            figures=run.figures,
            # What the operator has overruled must not refuse every night that follows.
            baseline=run.model if run.forced else baseline,
            built_on=built_on,
        )
        card.save()
        run.decision = "held" if registry.is_pinned() and not same else "promoted"
        if run.decision == "promoted":
            registry.make_current(run.model)
        elif run.forced:
            registry.hold_forced(run.model)
        registry.prune(self._settings.keep)


def _chosen_recipe(request: Request, settings: RetrainSettings) -> tuple[Recipe, bool]:
    card, names = registry.card_to_follow(), recipe_names()
    if request.recipe:
        recipe = load_recipe(request.recipe)
    elif settings.recipe:
        # A path in config.toml must mean the same from any working folder.
        recipe = load_recipe(settings.recipe if settings.recipe in names else str(home() / settings.recipe))
    elif card and card.recipe not in names:
        recipe = msgspec.convert(card.settings, Recipe)
        if registry.is_on_bundled(card):  # a new release's bundled model may read other clues
            recipe = msgspec.structs.replace(recipe, clues=load_recipe("default").clues)
    else:
        recipe = load_recipe(card.recipe if card else "default")
    wishes = request.from_scratch, settings.from_scratch, bool(card and card.from_scratch)
    return recipe, next(wish for wish in wishes if wish is not None)


def _id_in_file(model_id: str) -> str | None:
    """None for a model that cannot be used, which is a reason to train."""
    try:
        return load_model(registry.path_of(model_id))[1]
    except ModeratorError:
        return None
