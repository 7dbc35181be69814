"""Key adjacency on a QWERTY keyboard."""

_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
#: Row and column offsets of the two keys beside a key, above it and below it. Lower rows are shifted to the right.
_ADJACENT_OFFSETS = ((0, -1), (0, 1), (-1, 0), (-1, 1), (1, -1), (1, 0))


def _find_adjacent_keys(row: int, column: int) -> str:
    """Return the letter keys that touch the key in `row` and `column`."""
    positions = [(row + row_offset, column + column_offset) for row_offset, column_offset in _ADJACENT_OFFSETS]
    return "".join(
        _KEY_ROWS[adjacent_row][adjacent_column]
        for adjacent_row, adjacent_column in positions
        if 0 <= adjacent_row < len(_KEY_ROWS) and 0 <= adjacent_column < len(_KEY_ROWS[adjacent_row])
    )


#: The adjacent letters of each lowercase letter.
ADJACENT_KEYS = frozendict(
    {key: _find_adjacent_keys(row, column) for row, keys in enumerate(_KEY_ROWS) for column, key in enumerate(keys)}
)
