"""Expected failures. Each message is one line: the file, the cause and the remedy."""


class PanolocError(Exception):
    """The base of every failure that a user can mend."""


class SourceError(PanolocError):
    """Images, a recording or poses can't be read."""


class BadFrameError(SourceError):
    """One frame can't be decoded. Whoever catches this knows the frame's name, and adds it."""


class CameraError(PanolocError):
    """A camera can't be worked out, or an image doesn't fit it."""


class MethodError(PanolocError):
    """A method is unknown, badly set up, or can't do what was asked."""


class MapError(PanolocError):
    """A map can't be read or written."""


class RouteError(PanolocError):
    """A place is unknown, or no way leads to it."""
