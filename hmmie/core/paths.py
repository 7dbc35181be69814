"""The type of a file system path argument."""

import os

type FilePath = str | os.PathLike[str]
