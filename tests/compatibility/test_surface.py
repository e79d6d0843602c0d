"""All that docs/compatibility.md calls public in version 0.1.0 is still there."""

import json
from importlib import import_module
from pathlib import Path

from tests.compatibility.surface import parts_of, surface

RELEASED = {
    what: set(parts.split())
    for what, parts in json.loads(
        (Path(__file__).parent / "v0.1.0/surface.json").read_text()
    ).items()
}


def gone(released, today):
    return {
        what: sorted(parts - today[what]) if what in today else "all of it"
        for what, parts in released.items()
        if what not in today or parts - today[what]
    }


def test_commands_settings_routes_fields_events_metrics_and_tables_stay(db):
    released = {what: parts for what, parts in RELEASED.items() if not what.startswith("python ")}
    assert gone(released, surface()) == {}


def test_python_names_stay_with_their_parameters_and_attributes():
    released = {what: parts for what, parts in RELEASED.items() if what.startswith("python ")}
    today = {}
    for what in released:
        module, _, name = what.removeprefix("python ").partition(":")
        if hasattr(import_module(module), name):
            today[what] = parts_of(getattr(import_module(module), name))
    assert gone(released, today) == {}
