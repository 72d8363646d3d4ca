from datetime import UTC, datetime, timedelta

import pytest

from detectors.records.events import Delete, Post
from stream.platforms import mastodon, reddit, x
from stream.times import TimeReader
from stream.unreadable import LeftOut
from tests.support.archives import AT, NOW, tweet

TIMES = TimeReader(NOW)
ISO = "2026-03-02T23:15:00.000Z"
V2 = {"id": "1", "author_id": "42", "created_at": ISO, "text": "tea"}
STATUS = {
    "id": "110",
    "created_at": ISO,
    "visibility": "public",
    "content": "<p>tea</p>",
    "spoiler_text": "",
    "reblog": None,
    "account": {"id": "7", "followers_count": 12, "following_count": -1},
}
COMMENT = {"id": "c1", "author": "ann", "created_utc": "1772493300", "edited": False}


def v1(**changes):
    return x.v1_event(tweet(**changes), TIMES, "42")


@pytest.mark.parametrize(
    ("changes", "repost"),
    [
        ({"text": "RT @pal: I feel so alone and…"}, True),
        ({"text": "RT if you like tea"}, False),
        ({"retweeted_status": {"full_text": "their words"}}, True),
        ({"retweeted": True, "quoted_status": {"full_text": "their words"}}, False),
    ],
)
def test_x_reposts_are_marked_and_never_filled_with_the_others_words(changes, repost):
    event = v1(**changes)
    assert (event.repost, event.text) == (repost, changes.get("text", "tea"))


@pytest.mark.parametrize("key", ["referenced_tweets", "referenced_posts"])
@pytest.mark.parametrize("kind", ["retweeted", "quoted", "replied_to"])
def test_x_v2_references(key, kind):
    assert x.v2_post(V2 | {key: [{"type": kind}]}, TIMES).repost == (kind == "retweeted")


def test_x_long_posts_are_whole():
    whole = "Nice day at first, then it all went wrong"
    assert v1(text="Nice…", extended_tweet={"full_text": whole}).text == whole
    for key in ("note_tweet", "note_post"):
        assert x.v2_post(V2 | {key: {"text": whole}}, TIMES).text == whole


def test_x_entities_are_decoded_once():
    event = v1(text="tea &amp; toast &lt;3, typed &amp;lt; a&copy=1")
    assert event.text == "tea & toast <3, typed &lt; a&copy=1"


def test_x_string_ids_win_over_rounded_numbers():
    record = tweet("1800000000000000001", lang="und") | {
        "id": 1.8e18,
        "in_reply_to_user_id_str": "9",
        "user": {"id": 4.2e17, "id_str": "42", "followers_count": 3, "friends_count": 4},
    }
    assert x.v1_event(record, TIMES) == Post(
        "42", "1800000000000000001", AT, "tea", reply_to="9", followers=3, following=4
    )


def test_an_x_edit_is_a_version_of_the_first_post():
    earlier = AT - timedelta(minutes=20)
    first = str((int(earlier.timestamp() * 1000) + 250 - 1288834974657) << 22)
    expected = Post("42", first, earlier, "tea", edited_at=AT)
    assert x.v2_post(V2 | {"edit_history_tweet_ids": [first, "1"]}, TIMES) == expected
    assert v1(edit_info={"edit": {"initialTweetId": first}}) == expected
    assert x.v2_post(V2 | {"edit_history_post_ids": ["1", "2"]}, TIMES) == Post(
        "42", "1", AT, "tea"
    )
    assert x.v2_post(V2 | {"edit_history_tweet_ids": ["0", "1"]}, TIMES).created_at == AT


def test_an_x_page_goes_on_past_a_fault_and_takes_counts_from_its_users():
    users = [
        {"id": "42", "public_metrics": {"followers_count": 3, "following_count": 4}},
        {"id": "43", "protected": True},
    ]
    page = {"data": [{"id": "0"}, V2 | {"author_id": "43"}, V2], "includes": {"users": users}}
    fault, protected, event = x.v2_events(page, TIMES)
    assert (fault.reason, protected.reason) == ("missing_field", "private")
    assert event == Post("42", "1", AT, "tea", followers=3, following=4)


def test_x_activity_and_compliance_events():
    def events(data):
        return list(x.v2_events({"data": data}, TIMES))

    assert events({"event_type": "post.create", "payload": V2}) == [Post("42", "1", AT, "tea")]
    assert events({"event_type": "post.delete", "payload": V2}) == [Delete("42", "1")]
    assert events({"delete": {"tweet": V2, "event_at": ISO}}) == [Delete("42", "1", AT)]
    assert events(V2 | {"event_type": "MessageCreate"})[0].reason == "private"


def test_a_mastodon_status_becomes_plain_text_with_its_warning():
    content = (
        '<p><span><a href="u">@<span>bob</span></a></span> one<br />two &amp;lt; &#39;3&#39;</p>'
        '<p><a href="u"><span class="invisible">https://</span><span>example.org/a</span></a></p>'
    )
    changes = {"content": content, "spoiler_text": "mood <low>", "in_reply_to_account_id": "8"}
    event = mastodon.status_post(STATUS | changes | {"edited_at": "2026-03-03T00:00:00Z"}, TIMES)
    assert event == Post(
        "7",
        "110",
        AT,
        "mood <low>\n\n@bob one\ntwo &lt; '3'\n\nhttps://example.org/a",
        reply_to="8",
        followers=12,
        edited_at=datetime(2026, 3, 3, tzinfo=UTC),
    )


def test_a_mastodon_boost_holds_no_words():
    boost = mastodon.status_post(STATUS | {"reblog": STATUS}, TIMES)
    assert (boost.repost, boost.text) == (True, "")
    announce = {"type": "Announce", "id": "1", "actor": "ann", "published": ISO, "to": "as:Public"}
    assert mastodon.activity_post(announce | {"object": STATUS}, TIMES) == Post(
        "ann", "1", AT, "", repost=True
    )


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"body": "tea &amp; toast", "parent_id": "t1_x"}, "tea & toast"),
        ({"title": "Tea", "selftext": "Is good"}, "Tea\n\nIs good"),
        ({"title": "Tea", "selftext": "[removed]"}, "Tea"),
        ({"title": "Tea", "created_utc": 1772493300.0}, "Tea"),
    ],
)
def test_reddit_dumps(changes, text):
    reply_to = None if "title" in changes else "@unknown"
    expected = Post("ann", "c1", AT, text, reply_to=reply_to)
    assert reddit.dump_post(COMMENT | changes, TIMES) == expected


@pytest.mark.parametrize(
    ("parse", "record", "reason"),
    [
        (x.v1_event, tweet(user={"id_str": "42", "protected": True}), "private"),
        (x.v1_event, tweet(sender_id="42"), "private"),
        (mastodon.status_post, STATUS | {"visibility": "private"}, "private"),
        (mastodon.status_post, STATUS | {"visibility": "direct"}, "private"),
        (mastodon.status_post, STATUS | {"visibility": None}, "private"),
        (reddit.dump_post, COMMENT | {"body": "tea", "subreddit_type": "private"}, "private"),
        (reddit.dump_post, COMMENT | {"body": "tea", "author": "[deleted]"}, "removed"),
        (reddit.dump_post, COMMENT | {"body": "[removed]"}, "removed"),
    ],
)
def test_what_is_not_public_is_left_out(parse, record, reason):
    with pytest.raises(LeftOut) as left_out:
        parse(record, TIMES)
    assert left_out.value.reason == reason


def test_an_erisk_thread_gives_only_its_subjects_part():
    thread = {"submissionId": "s", "author": "other", "date": ISO, "title": "Theirs", "body": "x"}
    mine = {"commentId": "c", "author": "me", "date": ISO, "body": "tea", "parent": "s"}
    orphan = mine | {"commentId": "d", "parent": "gone"}
    context, event, other = reddit.erisk_thread(
        thread | {"targetSubject": "me", "comments": [mine, orphan]}, TIMES
    )
    assert context.reason == "someone_else"
    assert event == Post("me", "c", AT, "tea", reply_to="other")
    assert other.reply_to == "@unknown"
