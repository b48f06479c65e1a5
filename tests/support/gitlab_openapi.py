"""Checks a request against GitLab's own OpenAPI description.

No package holds that file, so the check is made only where TEAMFLOW_TEST_GITLAB_OPENAPI names a
copy of it: `doc/api/openapi/openapi_v3.yaml` in GitLab's repository.
"""

import os
import re
from functools import cache
from pathlib import Path

import yaml
from jsonschema import Draft4Validator

DESCRIPTION = os.environ.get("TEAMFLOW_TEST_GITLAB_OPENAPI")


def check_request(method, template, query, body):
    """The route must exist, and take these parameters and each field of this body."""
    if not DESCRIPTION:
        return
    operation = _operations()[method, _shape(template)]
    parameters = operation.get("parameters", ())
    assert query.keys() <= {each["name"] for each in parameters if each["in"] == "query"}
    assert (body is not None) == ("requestBody" in operation)
    if body is not None:
        (content,) = operation["requestBody"]["content"].values()
        schema = _resolved(content["schema"])
        Draft4Validator(schema).validate(body)
        _check_fields(body, schema)


def _check_fields(value, schema):
    if isinstance(value, dict):
        for name, item in value.items():
            _check_fields(item, schema["properties"][name])


def _shape(template):
    """A route without the names of its parameters, which differ from one route to the next."""
    return re.sub(r"\{\w+\}", "{}", template)


def _resolved(schema):
    if "$ref" not in schema:
        return schema
    return _description()["components"]["schemas"][schema["$ref"].rpartition("/")[2]]


@cache
def _operations():
    return {
        (method.upper(), _shape(template)): operation
        for template, operations in _description()["paths"].items()
        for method, operation in operations.items()
    }


@cache
def _description():
    return yaml.load(Path(DESCRIPTION).read_bytes(), yaml.CSafeLoader)
