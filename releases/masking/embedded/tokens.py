"""Finds tokens that are known by their shape, with the patterns of detect-secrets. Pure.

Only its patterns are used. Its scanner reads files, and can send what it finds to the vendor.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from releases.masking.sensitive import Span

# The others need a name beside the value, or take any hash for a secret.
_DETECTORS = (
    "artifactory.ArtifactoryDetector",
    "aws.AWSKeyDetector",
    "discord.DiscordBotTokenDetector",
    "github_token.GitHubTokenDetector",
    "gitlab_token.GitLabTokenDetector",
    "jwt.JwtTokenDetector",
    "mailchimp.MailchimpDetector",
    "openai.OpenAIDetector",
    "pypi_token.PypiTokenDetector",
    "sendgrid.SendGridDetector",
    "slack.SlackDetector",
    "square_oauth.SquareOAuthDetector",
    "stripe.StripeDetector",
    "telegram_token.TelegramBotTokenDetector",
    "twilio.TwilioKeyDetector",
)
# The patterns are tried only at the start of a long word, which keeps them quick.
_LONG_WORD = re.compile(r"(?<![\w-])(?=([\w.:-]{20,250}))", re.A)
_REST = re.compile(r"(?:\.?[\w=-])*", re.A)


def token_spans(text: str) -> Iterator[Span]:
    end = 0
    for word in _LONG_WORD.finditer(text):
        if word.start() >= end and (match := _any_token().match(word[1])):
            rest = _REST.match(text, word.start() + len(match[0].rstrip(".")))
            end = rest.end() if rest else len(text)
            yield word.start(), end


@cache
def _any_token() -> re.Pattern[str]:
    patterns: list[re.Pattern[str]] = []
    for detector in _DETECTORS:
        module, name = detector.split(".")
        patterns += getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist
    flagged = (f"(?{'i' if each.flags & re.I else ''}:{each.pattern})" for each in patterns)
    return re.compile("|".join(flagged))
