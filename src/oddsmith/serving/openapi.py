"""The service's limits, and its OpenAPI 3.1 description in terms of the model's own columns."""

from typing import Any

from oddsmith import __version__
from oddsmith.formatting import format_date
from oddsmith.model import CategoricalSchema, ColumnSchema, DateSchema, NumericSchema
from oddsmith.serialization.artifact import ModelArtifact

MAX_BODY_BYTES = 10_000_000
MAX_REASONS = 100

_MAX_EXAMPLE_LEVELS = 20
_ERRORS = {
    "400": "The body is not valid JSON.",
    "413": f"The body is over {MAX_BODY_BYTES:,} bytes.",
    "422": "A row lacks a column, or has a value of the wrong type.",
    "500": "The server failed.",
}

type Schema = dict[str, Any]


def build_openapi_document(artifact: ModelArtifact) -> Schema:
    row, rows = _refer_to("Row"), _describe_array(_refer_to("Row"))
    error = _describe_json(_refer_to("Error"))
    predict = {
        "operationId": "predict",
        "summary": "Score one row, or an array of rows.",
        "parameters": [
            {
                "name": "reasons",
                "in": "query",
                "description": "Add reason_1 to reason_N to each prediction.",
                "schema": {"type": "integer", "minimum": 0, "maximum": MAX_REASONS, "default": 0},
            }
        ],
        "requestBody": {"required": True} | _describe_json({"oneOf": [row, rows]}),
        "responses": {
            "200": {"description": "A prediction for each row, in order."}
            | _describe_json(_refer_to("Predictions")),
            **{status: {"description": text} | error for status, text in _ERRORS.items()},
        },
    }
    health = {"operationId": "get_health", "responses": {"200": {"description": "It is ready."}}}
    diagnostic = {"code": {"type": "string"}, "column": {"type": "string"}}
    predictions = {
        "predictions": _describe_array(_describe_prediction(artifact)),
        "warnings": _describe_array({"type": "string"}),
        "diagnostics": _describe_array(
            _describe_object(diagnostic | {"values": {"type": "object"}}) | {"required": ["code"]}
        ),
    }
    columns = {schema.name: _describe_column(schema) for schema in artifact.predictor.columns}
    return {
        "openapi": "3.1.0",
        "info": {"title": f"Oddsmith model of {artifact.labels.target}", "version": __version__},
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}},
        "components": {
            "schemas": {
                "Row": _describe_object(columns),
                "Predictions": _describe_object(predictions),
                "Error": _describe_object({"error": {"type": "string"}}),
            }
        },
    }


def _describe_column(schema: ColumnSchema) -> Schema:
    """Levels are examples and not an `enum`, because an unseen level is scored too."""
    match schema:
        case NumericSchema():
            return {"type": ["number", "null"], "examples": [schema.median]}
        case DateSchema():
            examples = [format_date(schema.median)]
            return {"type": ["string", "null"], "description": "A date.", "examples": examples}
        case CategoricalSchema():
            examples = [labels[0] for labels in schema.levels.values()][:_MAX_EXAMPLE_LEVELS]
            return {"type": ["string", "number", "boolean", "null"], "examples": examples}
    return {"type": ["string", "null"], "description": "Free text."}


def _describe_prediction(artifact: ModelArtifact) -> Schema:
    labels = artifact.labels.raw_labels
    properties: Schema = {"prediction": {"enum": [*labels, None]}}
    if actions := artifact.evaluation.rule.actions:
        properties["action"] = {"enum": [*actions, None]}
    for name, code in artifact.labels.probability_columns.items():
        properties[name] = {"type": "number", "description": f"The probability of {labels[code]}."}
    reasons = {"^reason_[0-9]+$": {"type": "string"}}
    return _describe_object(properties) | {"patternProperties": reasons}


def _describe_object(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _describe_array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _describe_json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


def _refer_to(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
