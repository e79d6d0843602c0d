from datetime import timedelta

import pytest
from django.utils import timezone

from notifications.delivery import deliver_due
from notifications.grouping import MOST_WAITS, Group
from notifications.models import Delivery, Notification, Route
from notifications.queue import Message, enqueue_for_releases
from tests.notifications.telling import let_time_pass, route, tell

pytestmark = [pytest.mark.django_db, pytest.mark.portable]

PLACES = [("prod", f"shop-{number}") for number in range(15)]
FAILED = Group("releases of web 2.0.0 are in trouble", PLACES)


def fail(places, group=FAILED, **more):
    for cluster, namespace in places:
        tell(cluster=cluster, namespace=namespace, group=group, **more)


def sent(receiver):
    return [post.json for post in receiver.received]


def test_a_group_waits_and_goes_out_as_one_message(receiver):
    route(receiver.url)
    fail(PLACES)
    fail(PLACES[:1], group=None, event="plan.proposed")
    fail([("prod", "other")], Group("releases of db 1.0.0 are down", PLACES))
    assert deliver_due() == 0
    let_time_pass()
    assert deliver_due() == 3
    group, later, alone = sent(receiver)
    assert group["title"].startswith("15 releases of web 2")
    assert group["data"]["releases"] == [f"prod/{namespace}/app" for _, namespace in PLACES]
    assert (later["type"], alone["title"]) == ("plan.proposed", "prod/other/app failed")
    assert set(Delivery.objects.values_list("state", flat=True)) == {"sent"}


def test_a_route_hears_only_of_its_own_releases_and_waits_only_for_those(new_receiver):
    one, some = new_receiver(), new_receiver()
    route(one.url, name="one", namespace="shop-3")
    route(some.url, name="some", namespace="shop-1*")
    fail(PLACES)
    assert (deliver_due(), sent(one)[0]["release"]) == (1, "prod/shop-3/app")
    let_time_pass()
    assert (deliver_due(), len(sent(some)[0]["data"]["releases"])) == (1, 6)


def test_a_retry_repeats_the_same_message_and_later_news_is_not_lost(receiver):
    route(receiver.url)
    receiver.answers.append((503, {}))
    fail(PLACES[:3])
    let_time_pass()
    assert deliver_due() == deliver_due() == 0
    fail(PLACES[3:5])
    let_time_pass()
    assert deliver_due() == 2
    first, retry, later = sent(receiver)
    assert first == retry
    assert (len(later["data"]["releases"]), later["id"] != first["id"]) == (2, True)


def test_a_steady_stream_cannot_delay_the_first_for_ever(receiver, settings):
    route(receiver.url)
    fail(PLACES[:1])
    longest = timedelta(seconds=MOST_WAITS * settings.REFLOAT_GROUP_WAIT)
    Notification.objects.update(created_at=timezone.now() - longest)
    fail(PLACES[1:2])
    assert deliver_due() == 1


def test_pagerduty_gets_each_release_by_itself_and_no_batch(receiver):
    route("pagerduty://routing-key@api-key", "apprise", name="pager")
    route(receiver.url, events=["plan.failed"], namespace="shop-1")
    fail(PLACES[:3])
    fail(PLACES[:2], group=None, event="plan.failed", incidents_only=True)
    enqueue_for_releases(
        event="batch.failed",
        releases=["prod/shop-0/app", "prod/shop-1/app"],
        dedupe_key="1",
        message=lambda refs: Message("Batch failed", ", ".join(refs), "/", {}),
    )
    pager, other = (Route.objects.get(name=name).deliveries for name in ("pager", "ops"))
    assert pager.filter(group="", due_at__lte=timezone.now()).count() == pager.count() == 5
    assert other.get().notification.text == "prod/shop-1/app"
