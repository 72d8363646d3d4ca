"""The live sources.

Polling is what is relied on: only a poll moves a handle's cursor and its feed mark. A stream makes
posts arrive sooner, and whatever it misses the next poll finds.

    platform     what each platform provides: `bluesky`, `mastodon` and `x`, over `web`
    listening    a stream that reconnects: `jetstream` and `x_stream`
    reading      one poll of a handle, with the search for deleted posts
    people       the handles of one person, and the order in which their events may go on
    polling      which handle is read when
    handing      sends events, and then stores how far each handle is read
    follower     the loop that joins them to consent, approval and health
"""
