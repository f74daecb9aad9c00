"""Turns the type of a description's field into pydantic's validator and serializer.

pydantic's `TypeAdapter` does that for any type, but to load it takes a third of detour's start. So
the few kinds of types that detour's own fields have go straight to pydantic's core.
"""

import types
import typing
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import PlainSerializer, PlainValidator
from pydantic_core import SchemaSerializer, SchemaValidator, core_schema
from pydantic_core.core_schema import CoreSchema

_PLAIN: dict[object, CoreSchema] = {
    Any: core_schema.any_schema(),
    object: core_schema.any_schema(),
    bool: core_schema.bool_schema(),
    int: core_schema.int_schema(),
    float: core_schema.float_schema(),
    str: core_schema.str_schema(),
}


class FieldType(NamedTuple):
    validator: SchemaValidator
    serializer: SchemaSerializer

    def held(self, given: object) -> Any:
        return self.validator.validate_python(given)

    def as_data(self, held: object) -> Any:
        return self.serializer.to_python(held, mode="json")


def field_type(hint: Any) -> FieldType:
    schema = _schema_of(hint)
    return FieldType(SchemaValidator(schema), SchemaSerializer(schema))


def _schema_of(hint: Any) -> CoreSchema:
    match typing.get_origin(hint), typing.get_args(hint):
        case None, _ if hint in _PLAIN:
            return _PLAIN[hint]
        case None, _ if hasattr(hint, "__get_pydantic_core_schema__"):
            own: CoreSchema = hint.__get_pydantic_core_schema__(hint, None)
            return own
        case typing.Literal, choices:
            return core_schema.literal_schema(list(choices))
        case ((typing.Union | types.UnionType), (present, types.NoneType)):
            return core_schema.nullable_schema(_schema_of(present))
        case origin, (item,) if origin is Sequence:
            return _sequence_of(_schema_of(item))
        case typing.Annotated, (_, PlainValidator() as read, PlainSerializer() as write):
            return converted(read.func, write.func)
        case typing.Annotated, (held, PlainValidator() as read):
            written = core_schema.wrap_serializer_function_ser_schema(
                lambda value, write: write(value), schema=_schema_of(held)
            )
            return _read_by(read.func, written)
    from pydantic import TypeAdapter

    return TypeAdapter(hint).core_schema


def converted(read: Any, write: Any) -> CoreSchema:
    """Of a value that one function reads and another turns into data."""
    return _read_by(read, core_schema.plain_serializer_function_ser_schema(write))


def _read_by(read: Any, written: core_schema.SerSchema) -> CoreSchema:
    return core_schema.no_info_plain_validator_function(read, serialization=written)


def _sequence_of(item: CoreSchema) -> CoreSchema:
    """A tuple alone would also be made from a set, whose order is a matter of chance."""
    items = core_schema.tuple_schema([item], variadic_item_index=0)
    return core_schema.chain_schema([core_schema.is_instance_schema(Sequence), items])
