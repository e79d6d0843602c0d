from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from audit.trail import COMMAND_LINE
from recovery.git.sources import add_git_repository, remove_git_repository
from refloat.management.secret_files import read_secret
from releases.models import GitHost, GitRepository


class Command(BaseCommand):
    help = "Add, list and remove the Git repositories that Refloat may open pull requests in."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="list them")
        add = actions.add_parser("add", help="add one, or renew its token")
        add.add_argument("url", help="its web address")
        add.add_argument("--kind", required=True, choices=GitHost.values)
        add.add_argument(
            "--token-file", required=True, help="a file with the token; - reads a pipe"
        )
        remove = actions.add_parser("remove", help="remove one, and the sources that point to it")
        remove.add_argument("url")

    def handle(self, *args: Any, **options: Any) -> None:
        match options["action"]:
            case "list":
                for each in GitRepository.objects.all():
                    self.stdout.write(f"{each.url}  {each.kind}")
            case "add":
                token = read_secret(options["token_file"])
                added = add_git_repository(
                    actor=COMMAND_LINE, url=options["url"], kind=options["kind"], token=token
                )
                self.stdout.write(f"Added {added}. An approver can now set a release's source.")
            case "remove":
                remove_git_repository(actor=COMMAND_LINE, url=options["url"])
                self.stdout.write(f"Removed {options['url']}.")
