"""Recognition of connection strings, and removal of their passwords from text."""

import re

#: Match a password, in the group of that name. A URL may be malformed, and its password may contain any character.
_PASSWORD_PATTERNS = (
    re.compile(r"(?<![\w+.-])[A-Za-z][\w+.-]+:/+[^\s/:]*:(?P<password>\S+)(?=@)"),
    re.compile(r"(?i)\b(?:postgres(?:ql)?|mysql|mariadb|mssql|oracle)[\w+]*:[^\s/:]*:(?P<password>\S+)(?=@)"),
    re.compile(r"(?<![^\s('\"=/])[\w.-]{2,}:(?!//)(?P<password>[^\s/]+)(?=@[\w.-]*(?::\d+)?/\w)"),
    re.compile(r"(?i)(?<![a-z])(?:pg|ssl)?(?:password|passwd|pwd)\s*=\s*(?P<password>'(?:\\.|[^'])*'|\{[^}]*\}|\S+)"),
)
#: Matches the start of a database URL, or a keyword of a libpq or ODBC connection string.
_CONNECTION_STRING_PATTERN = re.compile(
    r"(?i)^(?:jdbc|postgres(?:ql)?|mysql|mariadb|mssql|oracle)[\w+]*:|^\w[\w+.-]+://|(?:^|[\s;])(?:dbname|host)\s*="
)


def redact_passwords(text: str) -> str:
    """Return `text` with asterisks for the password of each URL and connection string in it."""
    if "@" in text or "=" in text:
        for pattern in _PASSWORD_PATTERNS:
            text = pattern.sub(lambda match: match[0].removesuffix(match["password"]) + "***", text)
    return text


def is_connection_string(path: str) -> bool:
    """Return whether `path` is a URL or a connection string, which must not become the name of a file."""
    return bool(_CONNECTION_STRING_PATTERN.search(path)) or redact_passwords(path) != path
