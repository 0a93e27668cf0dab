"""Reads a multipart form in memory. FastAPI's own reader would spool audio to disk."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_origin

from pydantic import BaseModel, ValidationError
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from app.errors import Code, Problem, describe
from app.settings import MAX_CLIPS

Form = TypeVar("Form", bound=BaseModel)
CLIP_PROBLEMS = (
    Code.TOO_MANY_CLIPS,
    Code.AUDIO_TOO_LONG,
    Code.UNSUPPORTED_MEDIA_TYPE,
    Code.UNSUPPORTED_AUDIO,
    Code.CHANNEL_REQUIRED,
    Code.MODALITY_UNAVAILABLE,
    Code.UNKNOWN_SENSOR,
)
_MAX_PARTS = 1_100
_MAX_FIELD_BYTES = 4_096


@dataclass(frozen=True)
class Upload:
    content_type: str
    chunks: deque[bytes]

    def parse(self, form: type[Form], fixed: Mapping[str, object] | None = None) -> Form:
        """`fixed` holds a token's fields, which a request may repeat but not change."""
        fields: dict[str, Any] = {}
        by_name = {one.alias or name: one for name, one in form.model_fields.items()}
        for name, values in self._parts().items():
            declared = by_name.get(name)
            if declared is None:
                known = ", ".join(by_name)
                raise Problem(Code.INVALID_REQUEST, f"There is no field {name!r}. Use {known}.")
            if _holds_clips(name):
                fields[name] = values
            elif b"" in values:  # an unset variable must not turn a check off
                raise Problem(Code.INVALID_REQUEST, f"{name} is empty. Fill it, or leave it out.")
            elif get_origin(declared.annotation) is list:
                fields[name] = [_text(name, value) for value in values]
            elif len(set(values)) > 1:
                raise Problem(
                    Code.INVALID_REQUEST, f"{name} is given twice, with different values."
                )
            else:
                fields[name] = _text(name, values[0])
        fixed = {name: value for name, value in (fixed or {}).items() if name in form.model_fields}
        try:
            parsed = form.model_validate(fixed | fields)
        except ValidationError as error:
            raise Problem(Code.INVALID_REQUEST, describe(error.errors()[:5])) from None
        if changed := [name for name, value in fixed.items() if getattr(parsed, name) != value]:
            raise Problem(Code.FORBIDDEN, f"The token fixes {changed[0]}. Leave it out.")
        return parsed

    def _parts(self) -> dict[str, list[bytes]]:
        kind, options = parse_options_header(self.content_type)
        if kind.lower() != b"multipart/form-data":
            raise Problem(Code.UNSUPPORTED_MEDIA_TYPE, "Send the request as multipart/form-data.")
        if not options.get(b"boundary"):
            raise Problem(Code.MALFORMED_REQUEST, "The Content-Type header names no boundary.")
        parts = _Parts()
        try:
            parser = MultipartParser(
                options[b"boundary"],
                {
                    "on_header_field": lambda data, a, b: parts.header.extend(data[a:b].lower()),
                    "on_header_value": lambda data, a, b: parts.value.extend(data[a:b]),
                    "on_header_end": parts.end_header,
                    "on_part_data": lambda data, a, b: parts.pieces.append(data[a:b]),
                    "on_part_end": parts.end_part,
                    "on_end": parts.end,
                },
            )
            while self.chunks:
                parser.write(self.chunks.popleft())
        except FormParserError:
            raise Problem(Code.MALFORMED_REQUEST, "The multipart body is malformed.") from None
        if not parts.complete:
            raise Problem(Code.MALFORMED_REQUEST, "The multipart body ends early.")
        return parts.by_name


@dataclass
class _Parts:
    by_name: dict[str, list[bytes]] = field(default_factory=dict)
    header: bytearray = field(default_factory=bytearray)
    value: bytearray = field(default_factory=bytearray)
    pieces: list[bytes] = field(default_factory=list)
    name: str = ""
    count: int = 0
    clips: int = 0
    complete: bool = False

    def end_header(self) -> None:
        if self.header == b"content-disposition":
            _, options = parse_options_header(bytes(self.value))
            self.name = options.get(b"name", b"")[:64].decode(errors="replace")
        self.header.clear()
        self.value.clear()

    def end_part(self) -> None:
        self.by_name.setdefault(self.name, []).append(b"".join(self.pieces))
        self.clips += _holds_clips(self.name)
        self.name, self.pieces, self.count = "", [], self.count + 1
        if self.clips > MAX_CLIPS:
            raise Problem(Code.TOO_MANY_CLIPS, f"A request may hold {MAX_CLIPS} clips.")
        if self.count > _MAX_PARTS:
            raise Problem(Code.TOO_LARGE, f"A request may hold {_MAX_PARTS:,} parts.")

    def end(self) -> None:
        self.complete = True


def _holds_clips(name: str) -> bool:
    return name.partition(".")[0] == "audio"


def _text(name: str, value: bytes) -> str:
    if len(value) > _MAX_FIELD_BYTES:
        raise Problem(Code.INVALID_REQUEST, f"{name} is too long. Clips go in parts named audio.")
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise Problem(Code.INVALID_REQUEST, f"{name} is not UTF-8 text.") from None


def form_schema(form: type[BaseModel]) -> dict[str, Any]:
    """The OpenAPI request body. Optional fields are shown as plain ones that may be left out."""
    schema = form.model_json_schema()
    definitions = schema.pop("$defs", {})
    # Generators would add these titles to the operation's name, and repeat themselves.
    for titled in (schema, *definitions.values()):
        del titled["title"]
    # Swagger UI would send these empty, and an empty clip must never pass for one left out.
    named = [name for name in schema["properties"] if name.startswith("audio.")]
    if parts := {f"^{re.escape(name)}$": schema["properties"].pop(name) for name in named}:
        schema["patternProperties"] = parts
    for described in schema["properties"].values():
        described.update(described.pop("anyOf", [{}])[0])
        if reference := described.pop("$ref", None):
            described.update(definitions[reference.rpartition("/")[2]] | described)
        if described.get("default", "") in (None, []):
            # Swagger UI otherwise fills the box with "string", and sends it.
            del described["default"]
            described.setdefault("example", [] if described["type"] == "array" else "")
    # Each item of a list is a part of its own.
    encoding = {
        name: {"style": "form", "explode": True}
        for name, one in form.model_fields.items()
        if not _holds_clips(one.alias or name) and get_origin(one.annotation) is list
    }
    body = {
        "required": True,
        "content": {"multipart/form-data": {"schema": schema, "encoding": encoding}},
    }
    return {"requestBody": body}
