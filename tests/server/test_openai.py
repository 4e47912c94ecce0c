import httpx
import openai
import pytest

from moderator import Moderator
from moderator.categories import CATEGORIES
from moderator.server.openai import moderation
from tests.server.serving import KEY, KIND, RUDE

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def moderations(site, key=KEY, path="/v1"):
    http = httpx.Client(trust_env=False, verify=False)
    options = {"max_retries": 0, "http_client": http, "_strict_response_validation": True}
    return openai.OpenAI(base_url=site.url + path, api_key=key, **options).moderations


@pytest.mark.parametrize("path", ["/v1", ""])
def test_the_real_client_gets_our_verdicts_in_order(locked_site, path):
    answer = moderations(locked_site, path=path).create(input=[RUDE, KIND], model="omni-moderation-latest")
    rude, kind = (result.model_dump(by_alias=True) for result in answer.results)
    assert (rude["flagged"], kind["flagged"]) == (True, False)
    assert rude["categories"]["harassment"] and not any(kind["categories"].values())
    assert rude["moderator"] == Moderator.load().score(RUDE)
    ours = Moderator.load().score(RUDE, all_categories=True)["categories"]
    assert rude["category_scores"]["self-harm"] == ours["self_harm"] > 0
    assert [len(rude[name]) for name in ("categories", "category_scores", "category_applied_input_types")] == [13] * 3
    assert not locked_site.stored()


def test_text_parts_make_one_post(site):
    [result] = moderations(site).create(input=[{"type": "text", "text": text} for text in (KIND, RUDE)]).results
    assert result.flagged


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"input": [IMAGE]}, "cannot judge images"),
        ({"input": [{"type": "text", "text": KIND}, IMAGE]}, "cannot judge images"),
        ({"input": []}, "1 to 10,000"),
        ({"input": [KIND, "あ" * 340_000]}, "cannot be scored"),
        ({"input": KIND, "extra_body": {"policy": "adlut"}}, "the policies are default"),
    ],
)
def test_what_cannot_be_judged_is_refused(site, asked, cause):
    with pytest.raises(openai.BadRequestError, match=cause) as raised:
        moderations(site).create(**asked)
    assert raised.value.type == "invalid_request_error"


def test_a_wrong_key_is_openais_error(locked_site):
    with pytest.raises(openai.AuthenticationError) as raised:
        moderations(locked_site, "sk-wrong").create(input=KIND)
    assert raised.value.code == "invalid_api_key"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["violence"], {"violence"}),
        (["violence", "hate"], {"violence", "hate", "hate/threatening"}),
        (["self_harm"], {"self-harm", "self-harm/intent"}),
        (["personal_data"], {"harassment"}),
        (["sexual"], {"sexual"}),
        (["spam"], set()),
    ],
)
def test_each_key_is_fed_as_documented(ours, theirs):
    named = dict.fromkeys(ours, 0.9)
    result = moderation({"verdict": "review", "categories": named}, dict.fromkeys(CATEGORIES, 0.1) | named)
    assert result["flagged"]
    assert {key for key, flagged in result["categories"].items() if flagged} == theirs
    assert {key for key, score in result["category_scores"].items() if score == 0.9} == theirs
