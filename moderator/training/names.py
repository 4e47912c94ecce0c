"""Labels that were given for the writer's name, and so say nothing of the text."""

from collections.abc import Sequence

from moderator.judge import Judge
from moderator.post import Example, Label, Post
from moderator.verdicts import OK


def without_harm_by_name(examples: Sequence[Example], judge: Judge) -> list[Example]:
    """Less the harmful and unsure examples whose name is flagged while their text passes."""
    named = [example for example in examples if example.name and example.label != Label.HARMLESS]
    if not named:
        return list(examples)
    by_name = judge.decide([Post("", name=example.name) for example in named]).verdict
    suspects = [example for example, verdict in zip(named, by_name, strict=True) if verdict != OK]
    by_text = judge.decide([example.text for example in suspects]).verdict if suspects else ()
    dropped = {id(example) for example, verdict in zip(suspects, by_text, strict=True) if verdict == OK}
    return [example for example in examples if id(example) not in dropped]
