"""Each platform's records as events, for live sources and archives alike.

A parser takes decoded JSON of any shape and a `stream.times.TimeReader`. It returns checked
events, and raises `Unreadable` for a faulty record or `LeftOut` for one that is not to be read.
"""
