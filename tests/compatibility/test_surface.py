"""All that docs/production.md says will stay is still there, for each released version."""

import json
from importlib import import_module
from pathlib import Path

from tests.compatibility.surface import parts_of, surface

RELEASED = {
    path.parent.name: {what: set(it.split()) for what, it in json.loads(path.read_text()).items()}
    for path in Path(__file__).parent.glob("*/surface.json")
}


def gone(released, today):
    return {
        what: sorted(parts - today[what]) if what in today else "all of it"
        for what, parts in released.items()
        if what not in today or parts - today[what]
    }


def test_commands_settings_routes_fields_events_metrics_and_tables_stay(db):
    today, missing = surface(), {}
    for commit, listed in RELEASED.items():
        released = {what: parts for what, parts in listed.items() if not what.startswith("python ")}
        missing[commit] = gone(released, today)
    assert missing == {"2ee2cba": {}, "11b4fa1": {}}


def test_python_names_stay_with_their_parameters_and_attributes():
    released = {what: it for what, it in RELEASED["11b4fa1"].items() if what.startswith("python ")}
    today = {}
    for what in released:
        module, _, name = what.removeprefix("python ").partition(":")
        if hasattr(import_module(module), name):
            today[what] = parts_of(getattr(import_module(module), name))
    assert gone(released, today) == {}
