"""A message in the shape that each service takes. No one's text goes where markup is read."""

import html
from datetime import datetime
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime

import msgspec

from alerts.messages import Message
from store.endpoints import Address

_LINK_WORDS = "Open in lowtide"
_SLACK_SECTION = 3000
_TEAMS_COLOURS = {"urgent": "Attention", "high": "Warning", "resolved": "Good"}
_PAGERDUTY_SEVERITIES = {"urgent": "critical", "high": "error", "elevated": "warning"}


def requests(address: Address, message: Message) -> list[bytes]:
    """The JSON bodies to post, in order."""
    if address.channel == "pagerduty":
        bodies = _pagerduty(message, address.secrets[0])
    else:
        bodies = [_slack(message) if address.channel == "slack" else _teams(message)]
    return [msgspec.json.encode(body) for body in bodies]


def _lines(message: Message) -> list[str]:
    return [f"{name}: {value}" for name, value in message.facts]


def _slack(message: Message) -> dict[str, object]:
    def plain(words: str, limit: int) -> dict[str, object]:
        return {"type": "plain_text", "text": escaped(words)[:limit], "emoji": False}

    def escaped(words: str) -> str:
        return html.escape(words, quote=False)  # exactly &, < and >

    blocks: list[object] = [{"type": "header", "text": plain(message.subject, 150)}]
    for words in filter(None, (message.lead, "\n".join(_lines(message)))):
        blocks.append({"type": "section", "text": plain(words, _SLACK_SECTION)})
    if message.link:
        # A button would need an app that answers its clicks.
        link = {"type": "mrkdwn", "text": f"<{escaped(message.link)}|{_LINK_WORDS}>"}
        blocks.append({"type": "section", "text": link})
    return {"text": escaped(message.subject), "blocks": blocks, "unfurl_links": False}


def _teams(message: Message) -> dict[str, object]:
    """An Adaptive Card for a Workflows webhook. TextBlock and FactSet read Markdown; runs don't."""

    def run(words: str, **style: str) -> dict[str, str]:
        return {"type": "TextRun", "text": words, **style}

    colour = _TEAMS_COLOURS.get(message.tone, "Default")
    rows = [
        [run(message.subject, weight="Bolder", size="Medium", color=colour)],
        [run(message.lead)],
        *([run(f"{name}: ", weight="Bolder"), run(value)] for name, value in message.facts),
    ]
    link = {"type": "Action.OpenUrl", "title": _LINK_WORDS, "url": message.link}
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": [{"type": "RichTextBlock", "inlines": runs} for runs in rows],
        "actions": [link] if message.link else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _pagerduty(message: Message, routing_key: str) -> list[dict[str, object]]:
    """Events API v2."""
    event: dict[str, object] = {"event_action": "resolve"}
    if message.tone != "resolved":
        payload = {
            "summary": f"{message.subject}. {message.lead}"[:1024],
            "source": "lowtide",
            "severity": _PAGERDUTY_SEVERITIES.get(message.tone, "info"),
            "custom_details": {"details": _lines(message)},
        }
        links = [{"href": message.link, "text": _LINK_WORDS}] if message.link else []
        event = {"event_action": "trigger", "payload": payload, "links": links}
    return [{"routing_key": routing_key, "dedup_key": key} | event for key in message.incidents]


def email(message: Message, sender: str, to: list[str], now: datetime) -> EmailMessage:
    mail = EmailMessage(SMTP.clone(cte_type="7bit"))  # not every server takes 8-bit text
    mail["Subject"] = f"[lowtide] {message.subject}"
    mail["From"] = sender
    mail["To"] = ", ".join(to)
    mail["Date"] = format_datetime(now)
    mail["Message-ID"] = f"<{message.id}@{mail['From'].addresses[0].domain}>"
    mail["Auto-Submitted"] = "auto-generated"
    if message.tone == "urgent":
        mail["Importance"] = "high"
    link = message.link and f"{_LINK_WORDS}: {message.link}"
    mail.set_content("\n\n".join(filter(None, (message.lead, "\n".join(_lines(message)), link))))
    return mail
