from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from access.roles import Role


class Bot(models.Model):
    """Marks a user as a program: it cannot sign in, and never counts as a person."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, primary_key=True, on_delete=models.CASCADE, related_name="bot"
    )

    def __str__(self) -> str:
        return f"bot {self.user}"


class ProviderAccount(models.Model):
    """Issuer and subject alone identify someone: names and mail addresses can be claimed."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="provider_account"
    )
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_a_subject")
        ]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class PasswordLink(models.Model):
    """Goes into an account's password links. Changing it makes the older ones invalid."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, primary_key=True, on_delete=models.CASCADE, related_name="+"
    )
    nonce = models.CharField(max_length=32)

    def __str__(self) -> str:
        return f"password link of {self.user}"


class Membership(models.Model):
    """A group is only a name: the sign-in provider's, or one that an admin made up."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="memberships"
    )
    group = models.CharField(max_length=255)
    from_provider = models.BooleanField(default=False)
    # A group from the provider expires unless a sign-in renews it.
    expires_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["group"]
        constraints = [
            models.UniqueConstraint(fields=["user", "group", "from_provider"], name="member_once")
        ]

    def __str__(self) -> str:
        return f"{self.user} in {self.group}"


class Grant(models.Model):
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.CASCADE, related_name="grants"
    )
    group = models.CharField(max_length=255, blank=True)
    role = models.CharField(max_length=16, choices=Role)
    cluster = models.CharField(max_length=253, default="*")
    namespace = models.CharField(max_length=63, default="*")
    created_by = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(
                condition=Q(user__isnull=False, group="") | (Q(user__isnull=True) & ~Q(group="")),
                name="grant_to_user_or_group",
            ),
            models.UniqueConstraint(
                fields=["user", "role", "cluster", "namespace"], name="grant_user_once"
            ),
            models.UniqueConstraint(
                fields=["group", "role", "cluster", "namespace"],
                condition=Q(user__isnull=True),
                name="grant_group_once",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.role} on {self.cluster}/{self.namespace} for {self.holder}"

    @property
    def holder(self) -> str:
        return self.user.get_username() if self.user else f"group {self.group}"


class Token(models.Model):
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="tokens"
    )
    name = models.CharField(max_length=100)
    # Its first characters, to recognise it by.
    prefix = models.CharField(max_length=16)
    hashed = models.CharField(max_length=64, unique=True)
    # The right to act for people with a linked chat identity.
    may_delegate = models.BooleanField(default=False)
    # The person who was shown it. Unknown for one from the command line.
    maker = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"token {self.name}"

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at <= timezone.now() else "active"


class ChatIdentity(models.Model):
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="chat_identities"
    )
    provider = models.CharField(max_length=32)
    external_id = models.CharField(max_length=128)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["provider", "external_id"]
        verbose_name_plural = "chat identities"
        constraints = [
            models.UniqueConstraint(fields=["provider", "external_id"], name="one_user_an_identity")
        ]

    def __str__(self) -> str:
        return f"{self.provider}:{self.external_id}"


class RestoreLock(models.Model):
    """While there is one, nobody gets in: a backup brings back access that was ended since."""

    backup_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"lock after restoring the backup of {self.backup_at}"
