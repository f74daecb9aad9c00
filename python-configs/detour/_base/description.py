"""What all parts of an experiment have in common: frozen, validated, and convertible to data."""

import contextlib
import dataclasses
import functools
import inspect
import re
import typing
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self, dataclass_transform

from pydantic_core import ValidationError

from detour._base.errors import DetourError, suggestion
from detour._base.field_schemas import FieldType, converted, field_type

Location = tuple[str | int, ...]


class FieldError(DetourError):
    """An error that knows its field, so that an enclosing description can extend the path."""

    def __init__(self, owner: str, location: Location, problem: str) -> None:
        steps = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in location)
        path = (owner + steps).lstrip(".")
        super().__init__(f"{path}: {problem}" if path else problem)
        self.parts = (owner, location, problem)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.parts


@contextlib.contextmanager
def as_arguments() -> Iterator[None]:
    """For a description that is built on the user's behalf: errors leave out its class's name."""
    try:
        yield
    except FieldError as error:
        raise FieldError("", *error.parts[1:]) from None


@functools.lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """A name without the letter case and separators in which people's spellings differ."""
    return re.sub(r"[\s_-]", "", name).lower()


_built: dict[type, dict[str, FieldType]] = {}


def _adapters(cls: type["Description"]) -> dict[str, FieldType]:
    """Built on first use, which keeps the import quick."""
    if cls not in _built:
        hints = typing.get_type_hints(cls, include_extras=True)
        _built[cls] = {f.name: field_type(hints[f.name]) for f in dataclasses.fields(cls)}
    return _built[cls]


def _first_problem(error: ValidationError) -> tuple[Location, str]:
    detail = error.errors()[0]
    if detail["type"] in ("is_instance_of", "tuple_type", "list_type"):
        return detail["loc"], f"{detail['input']!r:.60} is no list. Put it in brackets: [...]."
    return detail["loc"], f"{detail['input']!r:.60} does not fit. {detail['msg']}."


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Description:
    """Base of every part of an experiment. Subclasses declare fields as dataclasses do.

    A subclass declared with `family=True` only groups others. In data, a member of a family is
    told from its siblings by the key `kind`, which holds its class's name.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    __signature__: ClassVar[inspect.Signature]
    _is_family: ClassVar[bool] = False

    def __init_subclass__(cls, family: bool = False) -> None:
        # The methods are this class's own, since compiling them for each would slow the start.
        dataclasses.dataclass(init=False, repr=False, eq=False)(cls)
        if vars(cls).get("__hash__") is None:  # Python drops it where `__eq__` is overridden.
            cls.__hash__ = Description.__hash__  # type: ignore[method-assign]
        cls._is_family = family
        if "__init__" not in vars(cls):
            cls.__signature__ = inspect.Signature(
                [
                    inspect.Parameter(
                        f.name,
                        inspect.Parameter.KEYWORD_ONLY
                        if f.kw_only
                        else inspect.Parameter.POSITIONAL_OR_KEYWORD,
                        default=inspect.Parameter.empty
                        if f.default is dataclasses.MISSING
                        else f.default,
                    )
                    for f in sorted(dataclasses.fields(cls), key=lambda f: f.kw_only is True)
                ]
            )

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        positional = [f.name for f in dataclasses.fields(self) if not f.kw_only]
        if len(args) > len(positional):
            self._fail((), f"it takes at most {len(positional)} unnamed values. Name the others.")
        for name in positional[: len(args)]:
            if name in kwargs:
                self._fail((name,), "it is given twice. Remove one.")
        self._fill(dict(zip(positional, args, strict=False)) | kwargs)

    def __setattr__(self, name: str, value: object) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot delete field {name!r}")

    def _values(self) -> tuple[object, ...]:
        return tuple([getattr(self, name) for name in _adapters(type(self))])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Description) or type(other) is not type(self):
            return NotImplemented
        return self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self._values())

    def _fill(self, given: Mapping[str, Any]) -> None:
        adapters = _adapters(type(self))
        for name in given:
            if name not in adapters:
                self._fail((name,), f"there is no such field. {suggestion(name, adapters)}")
        for field in dataclasses.fields(self):
            value = given.get(field.name, field.default)
            if value is dataclasses.MISSING:
                self._fail((field.name,), "it is missing. Give it a value.")
            self._set(field.name, self._validated(field.name, value))
        try:
            self._check()
        except FieldError:
            raise
        except DetourError as error:
            self._fail((), str(error))

    def _validated(self, name: str, value: Any) -> Any:
        adapter = _adapters(type(self))[name]
        if hasattr(value, "tolist") or isinstance(value, range):
            value = list(value) if isinstance(value, range) else value.tolist()
        try:
            held = adapter.held(value)
        except ValidationError as error:
            location, problem = _first_problem(error)
        except DetourError as error:
            location, problem = (
                error.parts[1:] if isinstance(error, FieldError) else ((), str(error))
            )
            if isinstance(value, list | tuple):
                location = (*_failing_index(adapter, value), *location)
        else:
            return tuple(held) if isinstance(held, list) else held
        raise FieldError(type(self).__name__, (name, *location), problem)

    def _check(self) -> None:
        """Checks across fields."""

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _fail(self, location: Location, problem: str) -> NoReturn:
        raise FieldError(type(self).__name__, location, problem) from None

    @classmethod
    def _from_fields(cls, fields: Mapping[str, Any]) -> Self:
        description = cls.__new__(cls)
        description._fill(fields)
        return description

    def replace(self, /, **changes: Any) -> Self:
        """A copy with some fields changed."""
        fields = {name: getattr(self, name) for name in _adapters(type(self))}
        return self._from_fields(fields | changes)._read_from(*self._origins)

    @property
    def _origins(self) -> tuple[Path, ...]:
        """The files that its fields were read from, which it no longer names."""
        return tuple(vars(self).get("_read_from_files", ()))

    def _read_from(self, *paths: Path) -> Self:
        if paths:
            self._set("_read_from_files", (*self._origins, *paths))
        return self

    @classmethod
    def _kinds(cls) -> Iterator[type[Self]]:
        if not cls._is_family:
            yield cls
            return
        for subclass in cls.__subclasses__():
            yield from subclass._kinds()

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The description that `to_dict` made this data from."""
        return from_data(data, cls)

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON and TOML can hold. Fields that are None are left out."""
        in_family = any(getattr(base, "_is_family", False) for base in type(self).__mro__)
        data: dict[str, Any] = {"kind": type(self).__name__} if in_family else {}
        for name, adapter in _adapters(type(self)).items():
            if (value := getattr(self, name)) is not None:
                data[name] = adapter.as_data(value)
        return data

    def _shown(self, name: str) -> str:
        value = getattr(self, name)
        if isinstance(value, tuple) and value and isinstance(value[0], Description):
            return repr(list(value))
        if isinstance(value, Description):
            return repr(value)
        return repr(_adapters(type(self))[name].as_data(value))

    def __repr__(self) -> str:
        shown = (
            f"{f.name}={self._shown(f.name)}"
            for f in dataclasses.fields(self)
            if f.default is dataclasses.MISSING
            or getattr(self, f.name) != self._validated(f.name, f.default)
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: object, _handler: object) -> Any:
        return converted(lambda value: from_data(value, cls), cls.to_dict)


def _failing_index(adapter: FieldType, values: list[Any] | tuple[Any, ...]) -> Location:
    for index, value in enumerate(values):
        try:
            adapter.held([value])
        except (DetourError, ValidationError):
            return (index,) if len(values) > 1 or isinstance(value, Mapping) else ()
    return ()


_D = typing.TypeVar("_D", bound=Description)


def from_data(value: object, *families: type[_D], unfit: Collection[str] = ()) -> _D:
    """One of these families' members: itself, its class, its name, or a table of its fields.

    Args:
        unfit: The kinds that the caller goes on to refuse, which errors therefore do not advise.
    """
    kinds = {kind.__name__: kind for family in families for kind in family._kinds()}
    advised = [name for name in kinds if name not in unfit]
    if isinstance(value, families):
        return value
    if isinstance(value, type) and value in kinds.values():
        value = value.__name__
    if isinstance(value, str) and families[0]._is_family:
        value = {"kind": value}
    if not isinstance(value, Mapping):
        if len(families) == 1 and not families[0]._is_family:
            names = ", ".join(field.name for field in dataclasses.fields(families[0]))
            raise DetourError(
                f"{value!r:.60} does not belong here. Give {advised[0]}(…), or a table with its "
                f"fields: {names}."
            )
        raise DetourError(f"{value!r:.60} does not belong here. Use one of: {', '.join(advised)}.")
    fields = {str(key): item for key, item in value.items()}
    chosen = families[0]
    name = next((fields.pop(key) for key in list(fields) if key.lower() == "kind"), None)
    if chosen._is_family or name is not None:
        if not isinstance(name, str):
            raise FieldError("", ("kind",), f"it is missing. Give one of: {', '.join(advised)}.")
        matches = [kind for known, kind in kinds.items() if plain_name(known) == plain_name(name)]
        if not matches:
            problem = f"there is no {name!r:.60}. {suggestion(name, advised)}"
            raise FieldError("", ("kind",), problem)
        chosen = matches[0]
    return chosen._from_fields(_respelt(fields, chosen))


def _respelt(fields: Mapping[str, Any], cls: type[Description]) -> dict[str, Any]:
    """Keys in other letter case, or with hyphens, as the field they can only mean."""
    names = list(_adapters(cls))
    respelt: dict[str, Any] = {}
    for key, value in fields.items():
        matches = [name for name in names if plain_name(name) == plain_name(key)]
        name = matches[0] if len(matches) == 1 else key
        if name in respelt:
            raise FieldError(cls.__name__, (name,), "it is given twice. Remove one.")
        respelt[name] = value
    return respelt


def to_data(value: object, otherwise: typing.Callable[[Any], object]) -> object:
    return value.to_dict() if isinstance(value, Description) else otherwise(value)
