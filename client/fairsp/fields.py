"""JSON from the service, whose fields can also be read as attributes."""

from typing import Any


class Fields(dict[str, Any]):
    """A dict whose keys can also be read as attributes.

    `report.gaps.demographic_parity.value` is `report["gaps"]["demographic_parity"]["value"]`.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no field {name!r}. There are: {', '.join(self)}.")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def with_attributes(fields: dict[str, Any]) -> Fields:
    """Return a copy of the JSON in which every dict, at any depth, is a `Fields`."""

    def convert(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(convert, value))
        return with_attributes(value) if isinstance(value, dict) else value

    return Fields({name: convert(value) for name, value in fields.items()})
