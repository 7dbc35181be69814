"""Names of months, weekdays and relative days, in lower case and without accents."""

from hmmie.values.cldr import load_cldr_tables

#: Common abbreviations that CLDR lacks.
_INFORMAL_MONTH_BY_NAME = {"mrz": 3}
_INFORMAL_WEEKDAY_BY_NAME = {"tues": 1, "weds": 2, "thur": 3, "thurs": 3}
_NAMES_BY_DAY_OFFSET = {
    -2: "day before yesterday,vorgestern",
    -1: "yesterday,last night,gestern,hier,ayer,昨天",
    0: "today,2day,tonight,tonite,this morning,this afternoon,this evening,heute,aujourd'hui,hoy,今天",
    1: "tomorrow,tommorow,tomorow,tmrw,tmr,tmw,tomoro,2moro,2morrow,morgen,demain,明天",
    2: "day after tomorrow,ubermorgen,后天",
}
#: The number of days after the date of writing.
DAY_OFFSET_BY_NAME = {name: offset for offset, names in _NAMES_BY_DAY_OFFSET.items() for name in names.split(",")}


def find_months(name: str) -> tuple[int, ...]:
    """Return the months, from 1 to 12, that `name` denotes in any language."""
    if name in _INFORMAL_MONTH_BY_NAME:
        return (_INFORMAL_MONTH_BY_NAME[name],)
    return load_cldr_tables().months.get(name, ())


def find_weekday(name: str) -> int | None:
    """Return the weekday that `name` denotes by itself, where Monday is 0 as in `date.weekday`, or None."""
    return _INFORMAL_WEEKDAY_BY_NAME.get(name, load_cldr_tables().weekdays.get(name))


def find_weekdays(name: str) -> tuple[int, ...]:
    """Return the weekdays that `name` may denote beside a calendar date, where an abbreviation suffices."""
    weekday = find_weekday(name)
    return load_cldr_tables().weekday_abbreviations.get(name, ()) if weekday is None else (weekday,)
