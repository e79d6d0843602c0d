"""Lists the public surface of whichever Refloat is installed, as {what: set of its parts}."""

import argparse
import ast
import dataclasses
import enum
import inspect
import re
from pathlib import Path

from django.apps import apps
from django.core.management import get_commands, load_command_class
from django.urls import URLResolver, get_resolver
from drf_spectacular.generators import SchemaGenerator

from notifications.models import Event
from refloat import cli
from refloat.celery import app as celery
from refloat.metrics import render_metrics

ROOT = Path(cli.__file__).parents[1]


def surface():
    celery.loader.import_default_modules()
    return {
        **dict(commands()),
        **dict(api()),
        **dict(tables()),
        "urls": set(urls(get_resolver().url_patterns)),
        "settings": {text for text in literals() if re.fullmatch(r"REFLOAT_\w+", text)},
        "codes": literals(),
        "events": set(Event.values),
        "metrics": set(re.findall(r"^# TYPE (\w+)", render_metrics().decode(), re.MULTILINE)),
        "tasks": {name for name in celery.tasks if not name.startswith("celery.")},
    }


def literals():
    files = (path for package in cli.PACKAGES for path in (ROOT / package).rglob("*.py"))
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_text())))
    return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


def commands():
    for name, listed in cli.COMMANDS.items():
        if listed.source:
            yield f"refloat {name}", click_flags(cli.refloat.get_command(None, name))
        else:
            parser = load_command_class(get_commands()[name], name).create_parser("refloat", name)
            yield from _flags(f"refloat {name}", parser)


def click_flags(command):
    flags = {"-h", "--help"}
    for each in command.params:
        flags |= {name for name in (*each.opts, *each.secondary_opts) if name.startswith("-")}
        flags |= {f"{each.name}={choice}" for choice in getattr(each.type, "choices", ())}
    return flags


def _flags(command, parser):
    flags = set()
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _flags(f"{command} {name}", inner)
        else:
            flags |= {*action.option_strings, *(f"{action.dest}={c}" for c in action.choices or ())}
    yield command, flags


def urls(patterns, prefix="/"):
    for each in patterns:
        path = prefix + re.sub(r"<[^>]+>", "*", str(each.pattern))
        yield from urls(each.url_patterns, path) if isinstance(each, URLResolver) else [path]


def api():
    schema = SchemaGenerator().get_schema(public=True)

    def fields(node, path, within=()):
        if ref := node.get("$ref"):
            if ref not in within:
                inner = schema["components"]["schemas"][ref.rpartition("/")[2]]
                yield from fields(inner, path, (*within, ref))
            return
        yield path
        yield from (f"{path}={value}" for value in node.get("enum", ()))
        for name, inner in node.get("properties", {}).items():
            yield from fields(inner, f"{path}.{name}", within)
        for inner in [*node.get("allOf", ()), *node.get("oneOf", ()), node.get("items")]:
            yield from fields(inner, path, within) if inner else ()

    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            parts = {f"?{p['name']}" for p in operation.get("parameters", ()) if p["in"] == "query"}
            answers = {code: it for code, it in operation["responses"].items() if code < "300"}
            for name, body in {"body": operation.get("requestBody", {}), **answers}.items():
                for content in body.get("content", {}).values():
                    parts |= set(fields(content["schema"], name))
            yield f"{method.upper()} {re.sub(r'{[^}]+}', '*', path)}", parts


def tables():
    for model in apps.get_models():
        if model.__module__.partition(".")[0] in cli.PACKAGES:
            columns = {field.column for field in model._meta.fields}
            yield f"table {model._meta.db_table} of {model._meta.label}", columns


def parts_of(value):
    """A function's parameters, or what can be read from a class."""
    if inspect.isfunction(value):
        return set(inspect.signature(value).parameters)
    if isinstance(value, enum.EnumMeta):
        return {f"{member.name}={member.value}" for member in value}
    if not inspect.isclass(value):
        return set()
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    own = [each for each in value.__mro__ if each.__module__.partition(".")[0] in cli.PACKAGES]
    names = {*(name for each in own for name in vars(each)), *(field.name for field in fields)}
    return {name for name in names if not name.startswith("_")}
