from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from audit.trail import COMMAND_LINE
from refloat.management.secret_files import read_secret
from releases.charts.repositories import add_repository, remove_repository
from releases.models import ChartRepository


class Command(BaseCommand):
    help = "Add, list and remove the chart repositories that Refloat may fetch from."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="list them")
        add = actions.add_parser("add", help="add one")
        add.add_argument("name")
        add.add_argument("url", help="as for `helm repo add`, or oci:// without the chart's name")
        add.add_argument("--username", default="")
        add.add_argument("--password-file", help="a file that holds the password; - reads a pipe")
        add.add_argument("--ca-file", type=Path, help="the certificate to trust, as PEM")
        add.add_argument("--plain-http", action="store_true", help="for a registry without TLS")
        actions.add_parser("remove", help="remove one, and its charts").add_argument("name")

    def handle(self, *args: Any, **options: Any) -> None:
        match options["action"]:
            case "list":
                for each in ChartRepository.objects.all():
                    self.stdout.write(f"{each.name}  {each.url}")
            case "add":
                file, authority = options["password_file"], options["ca_file"]
                added = add_repository(
                    actor=COMMAND_LINE,
                    password=read_secret(file) if file else "",
                    authority=authority.read_text(errors="replace") if authority else "",
                    **{name: options[name] for name in ("name", "url", "username", "plain_http")},
                )
                self.stdout.write(f"Added {added.name}: {added.url}")
            case "remove":
                remove_repository(actor=COMMAND_LINE, name=options["name"])
                self.stdout.write(f"Removed {options['name']}.")
