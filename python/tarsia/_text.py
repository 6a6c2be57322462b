"""Text that came from a file, on its way to a person."""


def printable(text: str) -> str:
    """Replaces what a terminal might act on, and what XML allows not even if it is escaped."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
