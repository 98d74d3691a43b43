"""Named time zones. The sandbox has only fixed offsets, so a datetime gets the one that holds at its moment."""

from datetime import datetime, time, timedelta, timezone

from _time_zones import zone_offset

ZoneInfoNotFoundError = KeyError


class ZoneInfo:
    def __init__(self, key):
        self.key = key
        zone_offset(key, 0, False)  # raises for an unknown key

    def __str__(self):
        return self.key

    def __repr__(self):
        return f"zoneinfo.ZoneInfo(key={self.key!r})"


def call_function(function, /, *args, **kwargs):
    if function is datetime or function is time:
        return _call_with_zone(function, True, args, kwargs)
    return function(*args, **kwargs)


def call_method(owner, method_of, is_wall_time, /, *args, **kwargs):
    if owner is datetime or isinstance(owner, (datetime, time)):
        return _call_with_zone(method_of(owner), is_wall_time, args, kwargs)
    return call_function(method_of(owner), *args, **kwargs)


def _call_with_zone(function, is_wall_time, args, kwargs):
    """Make a datetime with UTC in place of a `ZoneInfo`, then convert it to that zone, or only label it."""
    zones = [each for each in [*args, *kwargs.values()] if isinstance(each, ZoneInfo)]
    if not zones:
        return function(*args, **kwargs)
    in_utc = lambda value: timezone.utc if isinstance(value, ZoneInfo) else value
    moment = function(*map(in_utc, args), **{name: in_utc(value) for name, value in kwargs.items()})
    if isinstance(moment, time):
        raise TypeError("A time cannot have a ZoneInfo here. Pass it to datetime.combine() as `tzinfo`.")
    seconds, name = zone_offset(zones[0].key, moment.timestamp(), is_wall_time)
    offset = timezone(timedelta(seconds=seconds), name)
    return moment.replace(tzinfo=offset) if is_wall_time else moment.astimezone(offset)
