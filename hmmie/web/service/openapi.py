"""The OpenAPI description of the service."""

from collections.abc import Sequence
from importlib.metadata import version

import msgspec

from hmmie.pipeline.sinks.encoders import FIXED_COLUMNS, OVERFLOW_COLUMN
from hmmie.pipeline.sinks.typed_columns import TypedColumn, build_record_table, create_empty_batch
from hmmie.records.fields import Field
from hmmie.web.service.requests import MAX_DOCUMENT_COUNT, TextRequest, UploadOptions

type _Json = dict[str, object]

_SCHEMA_PREFIX = "#/components/schemas/"
_JSON_TYPE_BY_CELL_TYPE = frozendict(float="number", integer="integer", boolean="boolean")
_ERROR_DESCRIPTIONS = frozendict(
    {
        "400": "The body, the query or the Host header is invalid.",
        "401": "The bearer token is missing or wrong.",
        "403": "The request comes from a web page of another origin.",
        "413": f"The body is too large, or has over {MAX_DOCUMENT_COUNT:,} documents.",
        "422": "An uploaded file cannot be read.",
    }
)


def build_openapi_document(fields: Sequence[Field], *, requires_token: bool) -> _Json:
    """Return the OpenAPI 3.1 document of a service whose model has `fields`."""
    _, schemas = msgspec.json.schema_components([TextRequest, UploadOptions], ref_template=_SCHEMA_PREFIX + "{name}")
    query_schemas = schemas.pop("UploadOptions")["properties"]
    result = {"$ref": f"{_SCHEMA_PREFIX}Result"}
    file_schema = {"type": "string", "format": "binary"}
    error_schema = _describe_object({"error": {"type": "string"}})
    extract_operation = {
        "operationId": "extract",
        "summary": "Extract the fields of a text, of several texts, or of uploaded files.",
        "parameters": [{"name": name, "in": "query", "schema": schema} for name, schema in query_schemas.items()],
        "requestBody": {
            "required": True,
            "content": {
                "application/json": {"schema": {"$ref": f"{_SCHEMA_PREFIX}TextRequest"}},
                "multipart/form-data": {"schema": _describe_object({"file": file_schema})},
                "application/octet-stream": {"schema": file_schema},
            },
        },
        "responses": {
            "200": _describe_response(
                "An object for one text, and otherwise an array.",
                {"oneOf": [result, {"type": "array", "items": result}]},
            ),
            **{status: _describe_response(text, error_schema) for status, text in _ERROR_DESCRIPTIONS.items()},
        },
    }
    health_schema = _describe_object(
        {
            "status": {"const": "ok"},
            "model": {"type": "string"},
            "fields": {"type": "array", "items": {"type": "string"}},
        }
    )
    health_operation = {
        "operationId": "getHealth",
        "responses": {"200": _describe_response("The fingerprint and the fields of the model.", health_schema)},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "hmmie", "version": version("hmmie")},
        "paths": {"/extract": {"post": extract_operation}, "/health": {"get": health_operation}},
        "components": {
            "schemas": schemas | {"Result": _describe_result(fields)},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if requires_token else [],
    }


def _describe_result(fields: Sequence[Field]) -> _Json:
    """Return the schema of the object of one document."""
    columns = build_record_table([*FIXED_COLUMNS, OVERFLOW_COLUMN], create_empty_batch(fields))
    # The last column is the review flag, which is outside the record.
    columns.popitem()
    span_properties = {
        "label": {"enum": [field.name for field in fields]},
        "start": {"type": "integer"},
        "end": {"type": "integer"},
        "text": {"type": "string"},
        "value": {"type": ["string", "number", "null"]},
        "confidence": {"type": "number"},
    }
    required_properties = {
        "id": {"type": ["string", "integer"]},
        "spans": {"type": "array", "items": _describe_object(span_properties)},
        "record": _describe_object({name: _describe_column(column) for name, column in columns.items()}),
        "needs_review": {"type": "boolean"},
    }
    objects = {"type": "array", "items": {"type": "object"}}
    optional_properties = {"items": objects, "item_details": objects, "metadata": {"type": "object"}}
    return _describe_object(required_properties) | {"properties": required_properties | optional_properties}


def _describe_column(column: TypedColumn) -> _Json:
    """Return the schema of a cell of `column`."""
    schema: _Json = {"type": [_JSON_TYPE_BY_CELL_TYPE.get(column.cell_type, "string"), "null"]}
    if column.cell_type == "date":
        schema["format"] = "date"
    return {"type": ["array", "null"], "items": schema} if column.is_list else schema


def _describe_object(properties: dict) -> _Json:
    """Return the schema of an object that has all of `properties`."""
    return {"type": "object", "properties": properties, "required": list(properties)}


def _describe_response(description: str, schema: _Json) -> _Json:
    """Return a JSON response of `schema`."""
    return {"description": description, "content": {"application/json": {"schema": schema}}}
