from argparse import ArgumentParser
from datetime import date
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import transaction

from access.trail import export_csv, export_json_lines, filter_entries
from audit.checkpoint import Checkpoint, checkpoint_file, read_checkpoint, shared_checkpoint
from audit.models import Entry
from audit.trail import COMMAND_LINE, record
from audit.verification import verify_trail

_FILTERS = ("actor", "action", "release", "plan", "since", "until")


class Command(BaseCommand):
    help = "Verify and export the audit trail."

    def add_arguments(self, parser: ArgumentParser) -> None:
        tasks = parser.add_subparsers(dest="task", required=True)
        verify = tasks.add_parser("verify", help="exit 0 if whole, else name the first bad entry")
        verify.add_argument(
            "--checkpoint",
            action="append",
            default=[],
            metavar="FILE|NUMBER:DIGEST",
            help="one that you kept elsewhere; may be repeated",
        )
        checkpoint = tasks.add_parser("checkpoint", help="verify, then print the trail's end")
        checkpoint.add_argument(
            "--reset",
            action="store_true",
            help="after restoring a backup: accept the shorter trail, and record that",
        )
        export = tasks.add_parser("export", help="print entries, oldest first")
        export.add_argument("--format", choices=["jsonl", "csv"], default="jsonl")
        for name in _FILTERS[:4]:
            export.add_argument(f"--{name}", default="")
        for name in _FILTERS[4:]:
            export.add_argument(f"--{name}", type=date.fromisoformat, metavar="YYYY-MM-DD")

    def handle(self, *args: Any, **options: Any) -> None:
        match options["task"]:
            case "verify":
                checkpoints = [*_kept(), *map(_given, options["checkpoint"])]
                end = _verified(checkpoints)
                self.stdout.write(f"The audit trail is whole: {end.length} entries.")
                if not end.length:
                    self.stderr.write(
                        "If you expected some, check REFLOAT_DATA_DIR and REFLOAT_DATABASE_URL."
                    )
                elif not checkpoints:
                    self.stderr.write(
                        "There is no checkpoint here, so a cut-off tail could go unnoticed. "
                        "Give one with --checkpoint."
                    )
            case "checkpoint":
                if options["reset"]:
                    _reset()
                end = _verified(_kept())
                if not end.length:
                    raise CommandError("The audit trail has no entries yet.")
                self.stdout.write(str(end))
            case "export":
                entries = filter_entries(Entry.objects.all(), **{f: options[f] for f in _FILTERS})
                export = export_csv if options["format"] == "csv" else export_json_lines
                for line in export(entries):
                    self.stdout.write(line, ending="")


def _verified(checkpoints: list[Checkpoint]) -> Checkpoint:
    verdict = verify_trail(checkpoints)
    if verdict.problem:
        raise CommandError(f"The audit trail is broken. {verdict.problem}")
    return verdict.end


def _reset() -> None:
    _verified([])
    path = checkpoint_file()
    dropped = path.read_text(errors="replace").strip()[:100] if path and path.exists() else ""
    if shared := shared_checkpoint():
        dropped = " ".join([dropped, shared.read()[:100]]).strip()
    with transaction.atomic():
        record(actor=COMMAND_LINE, action="audit.checkpoint_reset", detail={"dropped": dropped})
        if path:
            # Committing the entry writes the next one.
            path.unlink(missing_ok=True)
    if shared:
        shared.clear()
        shared.follow_trail()


def _kept() -> list[Checkpoint]:
    path, shared = checkpoint_file(), shared_checkpoint()
    places = [str(path) if path and path.exists() else "", shared.read() if shared else ""]
    return [_given(each) for each in places if each]


def _given(text: str) -> Checkpoint:
    try:
        return read_checkpoint(Path(text)) or Checkpoint.parse(text)
    except (ValueError, OSError):
        raise CommandError(
            f"{text} is neither a checkpoint (NUMBER:DIGEST) nor a readable file that holds one."
        ) from None
