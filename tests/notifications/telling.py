import itertools

from django.utils import timezone

from notifications.models import Delivery
from notifications.queue import enqueue
from notifications.routes import add_route

BAIT = "<!channel> @here <at>admin</at> [fix](https://bait.example.com) <b>now</b>"
LINK = "https://refloat.test/releases/prod/shop/app/"
keys = itertools.count()


def tell(*, event="release.trouble", cluster="prod", namespace="shop", name="app", **more):
    ref = f"{cluster}/{namespace}/{name}"
    said = {"title": f"{ref} failed", "text": BAIT, "dedupe_key": str(next(keys)), **more}
    return enqueue(
        event=event,
        cluster=cluster,
        namespace=namespace,
        release=ref,
        path=f"/releases/{ref}/",
        **said,
    )


def route(url, kind="webhook", name="ops", **more):
    return add_route(caller=None, name=name, kind=kind, url=url, **more)[1]


def assert_harmless(text):
    assert "channel" in text
    for live in ("<!", "@here", "<at>", "](https://bait", "bait.example.com", "<b>"):
        assert live not in text


def let_time_pass():
    Delivery.objects.update(due_at=timezone.now())
