import json

import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from hypothesis import given
from hypothesis import strategies as st

from moderator import Moderator
from moderator.server.perspective import sentences
from tests.server.serving import KEY, KIND, RUDE

ANALYZE, SUGGEST = "/v1alpha1/comments:analyze", "/v1alpha1/comments:suggestscore"


def asking(text=RUDE, **more):
    return {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}} | more


def probability(text):
    return {"value": Moderator.load().score(text)["score"], "type": "PROBABILITY"}


def test_googles_client_works_through_discovery(locked_site):
    address = f"{locked_site.url}/$discovery/rest?version=v1alpha1"
    options = {"developerKey": KEY, "static_discovery": False, "discoveryServiceUrl": address}
    with discovery.build("commentanalyzer", "v1alpha1", **options) as client:
        score = probability("😀死ね")
        assert client.comments().analyze(body=asking("😀死ね", clientToken="t")).execute() == {
            "attributeScores": {
                "TOXICITY": {"summaryScore": score, "spanScores": [{"begin": 0, "end": 4, "score": score}]}
            },
            "languages": ["ja"],
            "detectedLanguages": ["ja"],
            "clientToken": "t",
        }
        assert not locked_site.stored()
        suggestion = {"comment": {"text": RUDE}, "attributeScores": {"TOXICITY": {"summaryScore": {"value": 1}}}}
        assert client.comments().suggestscore(body=suggestion).execute() == {}
        assert list(locked_site.labels().values()) == ["harmful"]
        with pytest.raises(HttpError, match="Comment must be non-empty"):
            client.comments().analyze(body=asking("")).execute()


def test_corals_scoring_request(locked_site):
    answer = locked_site.post(ANALYZE, asking(languages=["en"], doNotStore=True), keyless=True, params={"key": KEY})
    assert answer["attributeScores"]["TOXICITY"]["summaryScore"] == probability(RUDE)
    assert answer["languages"] == ["en"]


def test_the_main_attributes_are_our_categories(site):
    ours = {"INSULT": "harassment", "THREAT": "violence", "IDENTITY_ATTACK": "hate", "PROFANITY": "profanity"}
    ours |= {"SEXUALLY_EXPLICIT": "sexual", "SPAM": "spam"}
    found = site.post(ANALYZE, asking(requestedAttributes={name: {} for name in ours}))["attributeScores"]
    scores = Moderator.load().score(RUDE, all_categories=True)["categories"]
    assert {name: found[name]["summaryScore"]["value"] for name in found} == {n: scores[c] for n, c in ours.items()}


def test_corals_reversed_decision_replaces_its_label_but_not_a_moderators(site):
    def decide(value):
        body = {
            "comment": {"text": RUDE},
            "context": {"entries": [{"text": json.dumps({"url": "https://news.example/1", "action": "REJECTED"})}]},
            "attributeScores": {"TOXICITY": {"summaryScore": {"value": value}}},
            "languages": ["en"],
            "communityId": "Coral:https://news.example",
            "clientToken": "comment:9",
        }
        assert site.post(SUGGEST, body, keyless=True, params={"key": site.key}) == {"clientToken": "comment:9"}
        return site.labels()["comment:9"]

    assert [decide(1), decide(0), decide(0.5)] == ["harmful", "harmless", "unsure"]
    site.post("/v1/labels", {"id": "comment:9", "label": "harmful"})
    assert decide(0) == "harmful"


def test_a_harmless_part_does_not_label_the_whole(site):
    def suggestion(value):
        spans = [{"begin": 0, "end": 2, "score": {"value": value}}]
        return {"comment": {"text": RUDE}, "attributeScores": {"TOXICITY": {"spanScores": spans}}}

    site.post(SUGGEST, suggestion(0), 400)
    site.post(SUGGEST, suggestion(1))
    assert list(site.labels().values()) == ["harmful"]


def test_spans_are_sentences_in_utf16(site):
    first, second = "😀ありがとう。", "𠮷田は死ね！"
    scores = site.post(ANALYZE, asking(first + second, spanAnnotations=True))["attributeScores"]["TOXICITY"]
    assert scores["summaryScore"] == probability(first + second)
    assert scores["spanScores"] == [
        {"begin": 0, "end": 8, "score": probability(first)},
        {"begin": 8, "end": 15, "score": probability(second)},
    ]


@given(st.text("あ😀a。！.」 \n", min_size=1))
def test_sentences_cover_the_text(text):
    spans, units = sentences(text), text.encode("utf-16-le")
    assert "".join(sentence for sentence, _, _ in spans) == text
    assert all(
        sentence and units[2 * begin : 2 * end].decode("utf-16-le") == sentence for sentence, begin, end in spans
    )


def test_a_score_under_the_threshold_is_left_out(site):
    wanted = {"TOXICITY": {"scoreType": "PROBABILITY", "scoreThreshold": 0.2}}
    assert site.post(ANALYZE, asking(KIND, requestedAttributes=wanted))["attributeScores"] == {}
    assert "TOXICITY" in site.post(ANALYZE, asking(RUDE, requestedAttributes=wanted))["attributeScores"]


def test_unquoted_and_snake_case_keys_are_read_and_the_text_is_untouched(site):
    text = 'a_b: "c_d": 死ね\\'
    body = f'{{comment: {{text: {json.dumps(text)}}}, "client_token": "x_y", requested_attributes: {{TOXICITY:[]}} }}'
    assert site.http.post(ANALYZE, content=body).json() == site.post(ANALYZE, asking(text, clientToken="x_y"))


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"comment": {}}, "COMMENT_EMPTY", "Comment must be non-empty."),
        ({"comment": {"text": "あ" * 6827}}, "COMMENT_TOO_LONG", "Value (20481) exceeded limit (20480)."),
        ({"comment": {"text": "a", "type": "HTML"}}, "INVALID_REQUEST", "PLAIN_TEXT"),
        ({"comment": "a"}, "INVALID_REQUEST", "$.comment"),
        ({"requestedAttributes": {}}, "NO_REQUESTED_ATTRIBUTES", "Missing requested_attributes"),
        ({"requestedAttributes": {"NAME": {}}}, "INVALID_REQUEST", "Unknown requested attribute: NAME"),
        (
            {"requestedAttributes": {"TOXICITY": {}, "FLIRTATION": {}}},
            "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
            "Attribute FLIRTATION does not support request languages: ja",
        ),
    ],
)
def test_errors_have_perspectives_form(site, change, kind, message):
    error = site.post(ANALYZE, asking(**change), 400)["error"]
    assert (error["code"], error["status"], error["details"][0]["errorType"]) == (400, "INVALID_ARGUMENT", kind)
    assert message in error["message"]


def test_unsupported_attributes_can_be_dropped(site):
    body = asking(requestedAttributes={"FLIRTATION": {}, "TOXICITY": {}}, dropUnsupportedAttributes=True)
    assert site.post(ANALYZE, body)["attributeScores"].keys() == {"TOXICITY"}
