"""Users' text, made safe for a terminal or a spreadsheet."""


def for_terminal(text: str) -> str:
    """An escape code in a file's name, or in an id, is shown and not obeyed."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def for_spreadsheet(text: str) -> str:
    """A leading apostrophe keeps a cell from being read as a formula."""
    shown = for_terminal(text)
    return (
        f"'{shown}" if shown.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else shown
    )
