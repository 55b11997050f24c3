"""A level meter for the terminal."""

from rich.text import Text

_CELLS, _RANGE_DB, _HOT_DB = 12, 66.0, -9.0


def level_bar(level_db: float) -> Text:
    """`level_db` is against full scale."""
    lit = round(_CELLS * min(max(1 + level_db / _RANGE_DB, 0), 1))
    bar = Text.assemble(("■" * lit, "red" if level_db > _HOT_DB else "green"), ("·" * (_CELLS - lit), "dim"))
    return bar.append(f" {level_db:3.0f} dB", "dim")
