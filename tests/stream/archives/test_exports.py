"""What platforms and corpora hand out, in the layouts they use."""

import json
from datetime import timedelta

import pytest

from detectors.records.errors import LowtideError
from detectors.records.events import Delete, Post
from tests.support.archives import AT, jsonl, read, read_paths, tweet, write, x_file, zipped

ACCOUNT = x_file("account", [{"account": {"email": "ann@example.org", "accountId": "42"}}])
UNOPENABLE = b"\x1f\x8b opening this would be an error"


def tweets(*records, part=0, table="tweets"):
    return x_file(table, [{"tweet": record} for record in records], part)


def in_year(id, year):
    return tweet(id, at=f"Mon Mar 02 23:15:00 +0000 {year}")


X_EXPORT = {
    "Your archive.html": UNOPENABLE,
    "assets/js/main.js": UNOPENABLE,
    "data/tweets.js": tweets(in_year("1", 2024), in_year("2", 2019)),
    "data/tweets-part1.js": tweets(in_year("3", 2021), part=1),
    "data/community-tweet.js": tweets(in_year("4", 2025), table="community_tweet"),
    "data/account.js": ACCOUNT,
    "data/deleted-tweets.js": UNOPENABLE,
    "data/direct-messages.js": UNOPENABLE,
    "data/twitter-circle-tweet.js": UNOPENABLE,
    "data/direct_messages_media/1.bin": UNOPENABLE,
}


@pytest.mark.parametrize("form", ["zip", "zip of a folder", "folder", "files"])
def test_every_part_of_an_x_export_is_read_in_order_and_nothing_else_is_opened(tmp_path, form):
    for name, content in X_EXPORT.items():
        write(tmp_path / "export" / name, content)
    paths = {
        "zip": [write(tmp_path / "a", zipped(X_EXPORT))],
        "zip of a folder": [
            write(tmp_path / "b", zipped({f"x/{name}": X_EXPORT[name] for name in X_EXPORT}))
        ],
        "folder": [tmp_path / "export"],
        "files": [tmp_path / "export" / name for name in list(X_EXPORT)[2:6]],
    }
    archive = read_paths(*paths[form])
    assert (archive.ids, archive.accounts, archive.skipped) == (["2", "3", "1", "4"], {"42"}, {})


def test_the_file_that_names_the_owner_is_not_said_to_be_unopened(tmp_path):
    files = {"account.js": ACCOUNT, "tweets.js": tweets(tweet())}
    assert read(tmp_path, zipped(files)).notes == []
    assert "not opened (1)" in read(tmp_path, zipped(files | {"like.js": UNOPENABLE})).notes[0]


def test_an_old_x_export_with_no_account_goes_by_its_name(tmp_path):
    content = zipped({"data/tweet.js": x_file("tweet", [tweet()])})
    archive = read(tmp_path, content, name="ann.zip")
    assert archive.events == [Post("ann", "1", AT, "tea")]
    assert "its account is ann" in archive.notes[0]
    assert read(tmp_path, content, account="me").accounts == {"me"}


def test_the_given_account_replaces_one_persons_but_never_two(tmp_path):
    files = {"account.js": ACCOUNT, "tweets.js": tweets(tweet(in_reply_to_user_id_str="42"))}
    ann = write(tmp_path / "ann", zipped(files))
    assert read_paths(ann, account="me").events == [Post("me", "1", AT, "tea", reply_to="me")]
    bob = write(tmp_path / "bob", zipped(files | {"account.js": ACCOUNT.replace("42", "43")}))
    assert read_paths(ann, bob).accounts == {"42", "43"}
    with pytest.raises(LowtideError, match="two people"):
        read_paths(ann, bob, account="me")


@pytest.mark.parametrize("table", ["direct_messages", "deleted_tweets", "like"])
def test_other_parts_of_an_x_export_are_refused_under_any_name(tmp_path, table):
    with pytest.raises(LowtideError, match="holds no posts"):
        read(tmp_path, tweets(tweet(), table=table), name="tweets.js")


def test_long_posts_get_their_whole_text(tmp_path):
    whole = "Nice day at https://example.org/park at first, then it all went wrong & stayed so"
    notes = [
        {"noteTweet": {"createdAt": "2026-03-02T23:15:01.000Z", "core": {"text": text}}}
        for text in ("The next post of the thread", whole)
    ]
    posts = tweets(
        tweet("1", "@pal Nice day at https://t.co/a at first, th… https://t.co/b"),
        tweet("2", "Something else"),
        tweet("3", "Nice day at", at="Tue Mar 03 23:15:00 +0000 2026"),
    )
    files = {"data/tweets.js": posts, "data/note-tweet.js": x_file("note_tweet", notes)}
    assert read(tmp_path, zipped(files)).texts == [whole, "Something else", "Nice day at"]


def test_nul_anywhere_in_an_x_export_loses_nothing(tmp_path):
    mention = {"user_mentions": [{"name": "a\0"}]}
    posts = tweets(tweet("1", "ok\0fine", entities=mention), tweet("2", at="never"), tweet("3"))
    archive = read(tmp_path, posts)
    assert (archive.texts, archive.skipped) == (["okfine", "tea"], {"bad_time": 1})


def test_captures_of_both_x_apis(tmp_path):
    v2 = {"author_id": "42", "created_at": "2026-03-02T23:15:00.000Z", "text": "tea"}
    content = jsonl(
        tweet("1", user={"id_str": "42"}),
        {"limit": {"track": 5}},
        {"delete": {"status": {"id_str": "1", "user_id_str": "42"}}},
        {"data": [v2 | {"id": "2"}, {"id": "0"}], "includes": {"tweets": [v2 | {"id": "9"}]}},
        {"meta": {"result_count": 0}},
        {"data": v2 | {"id": "3"}, "matching_rules": [{"id": "7"}]},
        {"errors": [{"title": "operational-disconnect"}]},
        v2 | {"id": "4", "author": {"username": "ann"}},
    )
    archive = read(tmp_path, content)
    assert archive.events == [Delete("42", "1"), *(Post("42", id, AT, "tea") for id in "1234")]
    assert archive.skipped == {"not_a_post": 2, "missing_field": 1}


@pytest.mark.parametrize("indent", [None, 2])
def test_a_mastodon_export_gives_only_public_posts(tmp_path, indent):
    ann, public = "https://social.example/users/ann", "https://www.w3.org/ns/activitystreams#Public"

    def item(id, to, cc=()):
        note = {"id": id, "content": "<p>tea</p>", "inReplyTo": f"{ann}/statuses/0"}
        envelope = {"type": "Create", "actor": ann, "published": "2026-03-02T23:15:00Z"}
        return envelope | {"to": to, "cc": cc, "object": note}

    items = [item("1", [public]), item("2", [f"{ann}/followers"], [public])]
    items += [item("3", [f"{ann}/followers"]), item("4", ["https://social.example/users/bob"])]
    outbox = {"@context": ["a", {"b": "c"}], "orderedItems": items, "totalItems": 4}
    files = {"outbox.json": json.dumps(outbox, indent=indent), "bookmarks.json": UNOPENABLE}
    archive = read(tmp_path, zipped(files), account="me")
    assert archive.events == [Post("me", id, AT, "tea", reply_to="me") for id in "12"]
    assert (archive.skipped, archive.set_aside) == ({"private": 2}, [])


def test_a_reddit_export_gives_posts_and_comments_and_no_messages(tmp_path):
    start = "/r/tea/1,2026-03-02 23:15:00 UTC,192.0.2.1,tea"
    files = {
        "statistics.csv": "statistic,value\naccount name,ann_1\n",
        "posts.csv": f"id,permalink,date,ip,subreddit,title,url,body\np,{start},Tea,,Is good\n",
        "comments.csv": f"id,permalink,date,ip,subreddit,body\nc,{start},Y\nd,{start},[removed]\n",
        "messages.csv": UNOPENABLE,
    }
    archive = read(tmp_path, zipped(files))
    assert archive.events == [
        Post("ann_1", "c", AT, "Y", reply_to="@unknown"),
        Post("ann_1", "p", AT, "Tea\n\nIs good"),
    ]
    with pytest.raises(LowtideError, match="No posts"):
        read(tmp_path, f"id,permalink,date,ip,subreddit,from,to,body\nm,{start},ann,bob,secret\n")


def test_a_folder_of_posts_is_not_taken_for_an_exports_media(tmp_path):
    files = {"data/social_media/ann.jsonl": jsonl(tweet(user={"id_str": "42"}))}
    assert read(tmp_path, zipped(files)).texts == ["tea"]


def individual(*writings, before=""):
    body = "".join(
        f"<WRITING>\n<TITLE> {title} </TITLE><DATE> {date} </DATE><INFO> reddit post </INFO>"
        f"<TEXT> {text} </TEXT></WRITING>\n"
        for title, date, text in writings
    )
    return f'<?xml version="1.0"?>{before}<INDIVIDUAL>\n<ID>subject7</ID>\n{body}</INDIVIDUAL>'


def test_erisk_chunks_join_with_each_writing_once(tmp_path):
    first = ("Tea", "2026-03-02 23:15:00", "milk &amp; <b>no</b> sugar\x0b")
    second = ("", "2026-03-02 23:16:00", "a comment")
    write(tmp_path / "in/chunk1/subject7_1.xml", individual(first))
    write(tmp_path / "in/chunk2/subject7_2.xml", individual(("", "never", "x"), second, first))
    archive = read_paths(tmp_path / "in")
    assert archive.texts == ["Tea\n\nmilk & no sugar", "a comment"]
    assert [event.reply_to for event in archive.events] == [None, "@unknown"]
    assert (archive.accounts, archive.events[0].at) == ({"subject7"}, AT)
    assert (archive.faults, archive.skipped["duplicate"]) == ([(3, "bad_time")], 1)
    assert "read as UTC" in archive.notes[0]
    assert read_paths(tmp_path / "in", zone="Etc/GMT-1").events[0].at == AT - timedelta(hours=1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (individual(before='<!DOCTYPE x [<!ENTITY a "aaaa">]>'), "declares entities"),
        (individual(("", "2026-03-02 23:15:00", "<b>" * 200)), "nested more than 100"),
        (individual(("", "2026-03-02 23:15:00", "tea"))[:-3], "damaged at line 5"),
    ],
)
def test_xml_that_is_not_sound_is_an_error(tmp_path, content, cause):
    with pytest.raises(LowtideError, match=cause):
        read(tmp_path, content)
