"""A data folder and a backup that each released commit wrote: see record.py."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support.api import Api

# Sentences that are composed when they are asked for, and links to wherever Refloat runs.
NOT_STORED = {"markdown", "url", "why_not_approve"}

OPEN_EVERYTHING = """
from datetime import timedelta
from django.apps import apps
from django.contrib.auth.models import User
from django.utils import timezone
from access.models import Token
from audit.fields import sealed_columns
from audit.keyring import unseal
from notifications.models import Route

Token.objects.update(expires_at=timezone.now() + timedelta(days=1))
route = Route.objects.get()
result = {
    "route": [unseal(route.url).decode(), unseal(route.secret).decode()],
    "password": User.objects.get(username=username).check_password(password),
    "unsealed": sorted({
        model._meta.label
        for model, column in sealed_columns()
        for value in model.objects.values_list(column, flat=True)
        if value and unseal(value)
    }),
}
"""


def as_released(today, released):
    """Today's answer, without the fields that have been added since."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {
            key: value if key in NOT_STORED else as_released(today.get(key, "(gone)"), value)
            for key, value in released.items()
        }
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return list(map(as_released, today, released))
    return today


@pytest.mark.parametrize("source", ["data folder", "backup", "backup into PostgreSQL"])
@pytest.mark.parametrize("commit", ["2ee2cba", "11b4fa1"])
def test_all_that_was_stored_can_be_read_and_added_to(new_stack, commit, source):
    recorded = Path(__file__).parent / commit
    expected = json.loads((recorded / "expected.json").read_text())
    stack, account = (
        new_stack(production="PostgreSQL" in source, pristine=True),
        expected["account"],
    )
    if source == "data folder":
        with tarfile.open(recorded / "data.tar.xz") as archive:
            archive.extractall(stack.folder, filter="data")
    else:
        stack.run("restore", recorded / "backup.gz")
        assert "is unlocked" in stack.run("unlock", "--yes").stdout
    stack.start("web")

    opened = stack.shell(OPEN_EVERYTHING, **account)
    assert (opened["route"], opened["password"]) == (expected["route"], True)
    assert {"recovery.Backup", "recovery.Plan", "releases.Revision"} <= set(opened["unsealed"])
    admin = Api(stack.url, account["token"])
    for path, released in expected["answers"].items():
        assert as_released(admin.get(path), released) == released
    for path, text in expected["downloads"].items():
        assert admin.request("GET", path).text == text
    assert admin.every("audit/")[-len(expected["audit"]) :] == expected["audit"]
    assert [each["health"] for each in admin.every("releases/")] == ["healthy"]

    admin.post("users/", name="newcomer")
    stack.run("audit", "verify")
