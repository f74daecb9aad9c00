"""Fields are read and written as pydantic's own `TypeAdapter` would."""

import dataclasses
import typing

import pytest
from pydantic import TypeAdapter, ValidationError

import detour as dt
import detour.storage
from detour._base.description import Description
from detour._base.field_schemas import field_type

VALUES = (
    *(None, True, 0, 1, 3, -2, 0.25, 2.0, "", "yes", "4", "3ms", "1KiB", "10%", "auto", b"ab"),
    *([], [1, "2"], (4, 0), ["a", 5], [[1]], {1, 2}, {"size": 8}, {"kind": "Barrier"}),
    *(dt.Barrier(), [dt.Compute("1ms"), "Barrier"], [dt.Periodic("1ms", "1us")], dt.Normal(1, 1)),
)


def hints_under(family):
    for kind in family.__subclasses__():
        hints = typing.get_type_hints(kind, include_extras=True)
        yield from (hints[field.name] for field in dataclasses.fields(kind))
        yield from hints_under(kind)


def outcome(read, write, value):
    try:
        held = read(value)
    except ValidationError as error:
        return "unfit at", error.errors()[0]["loc"]
    except dt.DetourError as error:
        return "refused", str(error)
    return repr(tuple(held) if isinstance(held, list) else held), repr(write(held))


@pytest.mark.filterwarnings("error")
def test_every_field_takes_and_gives_what_pydantic_would():
    foreign = [dict[str, int], int | str]
    for hint in {*hints_under(Description), *foreign}:
        own, theirs = field_type(hint), TypeAdapter(hint)

        def as_data(held, theirs=theirs):
            return theirs.dump_python(held, mode="json")

        for value in VALUES:
            expected = outcome(theirs.validate_python, as_data, value)
            assert outcome(own.held, own.as_data, value) == expected, (hint, value)
