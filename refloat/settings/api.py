"""The REST API, chat and notifications."""
