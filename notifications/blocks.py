"""Slack's Block Kit. All text goes as `plain_text`, which Slack does not parse."""

from collections.abc import Sequence
from typing import Any

from slack_sdk.models.blocks import (
    ActionsBlock,
    Block,
    ButtonElement,
    ConfirmObject,
    HeaderBlock,
    PlainTextObject,
    SectionBlock,
)

from notifications.escaping import escape_line, escape_lines

HEADER_LIMIT = 150
SECTION_LIMIT = 3000
MOST_SECTIONS = 3
_TOO_LONG = "This plan is too long to show here. Read it, and decide, on its page in Refloat."
APPROVE, REJECT, OPEN, PULL_REQUEST = "approve", "reject", "open", "pull-request"


def message(
    title: str,
    lines: list[str],
    *,
    url: str = "",
    url_label: str = "Open in Refloat",
    plan: int | None = None,
    digest: str = "",
    details: Sequence[str] = (),
    fix_of: int | None = None,
) -> dict[str, Any]:
    """With `plan`, it has buttons that decide on that plan as it stood at `digest`: but only if
    all its `lines` and `details` fit, since nobody may approve what they cannot read."""
    sections = _whole_sections([*lines, *details]) if plan is not None else None
    buttons = _decisions(plan, digest) if plan is not None and sections is not None else []
    if sections is None:
        sections = ["\n".join(filter(None, escape_lines(lines, SECTION_LIMIT)))]
        sections += [_TOO_LONG] * (plan is not None)
    blocks: list[Block] = [HeaderBlock(text=_plain(escape_line(title, HEADER_LIMIT)))]
    blocks += [SectionBlock(text=_plain(text)) for text in sections if text]
    if fix_of is not None:
        label = _plain("Open a pull request")
        buttons.append(ButtonElement(text=label, action_id=PULL_REQUEST, value=str(fix_of)))
    if url:
        buttons.append(ButtonElement(text=_plain(url_label), action_id=OPEN, url=url))
    if buttons:
        blocks.append(ActionsBlock(elements=buttons))
    return {**note(title), "blocks": [block.to_dict() for block in blocks]}


def note(text: str) -> dict[str, Any]:
    return {"text": escape_line(text, SECTION_LIMIT), "mrkdwn": False, "unfurl_links": False}


def _whole_sections(lines: list[str]) -> list[str] | None:
    """None if anything would be cut."""
    sections = [""]
    for line in lines:
        # Twice the room, so that a line which is too long is seen to be so.
        if len(text := escape_line(line, 2 * SECTION_LIMIT)) > SECTION_LIMIT:
            return None
        if len(joined := f"{sections[-1]}\n{text}".strip()) <= SECTION_LIMIT:
            sections[-1] = joined
        elif len(sections) < MOST_SECTIONS:
            sections.append(text)
        else:
            return None
    return sections


def _decisions(plan: int, digest: str) -> list[ButtonElement]:
    return [
        ButtonElement(
            text=_plain(verb),
            action_id=action,
            value=f"{plan}:{digest}",
            style=style,
            confirm=ConfirmObject(
                title=_plain(f"{verb} plan {plan}?"),
                text=_plain(effect),
                confirm=_plain(verb),
                deny=_plain("Back"),
            ),
        )
        for verb, action, style, effect in (
            (
                "Approve",
                APPROVE,
                "primary",
                "After its last approval, the plan runs on the cluster.",
            ),
            ("Reject", REJECT, "danger", "The plan will never run."),
        )
    ]


def _plain(text: str) -> PlainTextObject:
    return PlainTextObject(text=text, emoji=False)
