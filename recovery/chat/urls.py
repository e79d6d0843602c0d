from django.urls import path

from recovery.chat import slack

app_name = "chat"

urlpatterns = [
    path("slack/commands/", slack.command, name="slack-command"),
    path("slack/interactions/", slack.interaction, name="slack-interaction"),
]
