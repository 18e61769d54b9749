"""A file together with what is known about how to read it."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike


@dataclass(frozen=True)
class File:
    """A path with the command line's reading flags. It goes wherever the path of a table does.

    Whatever is left unset is found from the file itself.

    Parameters
    ----------
    path : a file, a folder, or a pattern such as `parts/*.csv.gz`
    delimiter : the character between cells; a space stands for any run of spaces
    header : whether the first row names the columns; if not, they are `x0`, `x1`, ...
    decimal : `"."` or `","`
    missing : another spelling of a missing cell, or several; a number matches by value
    encoding : the text's encoding, if it is not UTF-8 and has no byte-order mark
    day_first : whether 01/02/2024 is in February
    sheet : the sheet of a workbook, if more than one could be the table
    first_index : the index of a LibSVM file's first feature, 0 or 1
    """

    path: str | PathLike[str]
    _: KW_ONLY
    delimiter: str | None = None
    header: bool | None = None
    decimal: str | None = None
    missing: str | float | Sequence[str | float] = ()
    encoding: str | None = None
    day_first: bool | None = None
    sheet: str | None = None
    first_index: int | None = None

    @property
    def _spellings(self) -> list[str]:
        words = (
            [self.missing] if isinstance(self.missing, str) or not isinstance(self.missing, Iterable) else self.missing
        )
        return [str(word) for word in words]
