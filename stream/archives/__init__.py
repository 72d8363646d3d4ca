"""Archives of posts, in any supported format, as events in time order."""

from stream.archives.archive import Archive, open_archives
from stream.archives.reading import ReadOptions, SetAside

__all__ = ["Archive", "ReadOptions", "SetAside", "open_archives"]
