import random

import pytest

from access import administration as admin
from access.caller import Caller
from access.models import Grant
from access.refusals import BadInput, Forbidden, NotFound
from access.roles import Role
from audit.models import Entry
from audit.trail import SYSTEM, record
from tests.access.people import actions, afresh, person

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("grant", "role", "cluster", "namespace", "allowed"),
    [
        ("approver */*", "operator", "prod", "shop", True),
        ("approver */*", "admin", "prod", "shop", False),
        ("viewer prod/*", "viewer", "prod", None, True),
        ("viewer prod/*", "viewer", "prod-eu", "shop", False),
        ("viewer prod.eu/*", "viewer", "prod-eu", "shop", False),
        ("viewer prod-*/shop", "viewer", "prod-eu", "shop", True),
        ("viewer prod-*/shop", "viewer", "PROD-eu", "shop", False),
        ("viewer */shop", "viewer", "prod", "shop-2", False),
        ("viewer */shop", "viewer", "prod", "shop\n", False),
        ("viewer */shop", "viewer", "prod", None, False),
        ("viewer */team-*", "viewer", "prod", "team-a", True),
        ("viewer */team-*", "viewer", "prod", "", False),
        ("viewer */team-*", "viewer", "prod", "my-team-a", False),
        ("viewer */team-*", "viewer", "prod", "team-a/../kube-system", False),
        ("viewer */*-dev", "viewer", "prod", "shop-dev", True),
    ],
)
def test_a_grant_allows_its_role_and_lower_ones_in_its_places(
    grant, role, cluster, namespace, allowed
):
    assert person("user", grant).may(role, cluster, namespace) is allowed


def test_roles_do_not_mix_across_grants():
    caller = person("user", "viewer */*", "admin staging/shop")
    assert not caller.may(Role.OPERATOR, "prod", "shop")
    assert not caller.is_admin
    with pytest.raises(Forbidden, match="operator role in namespace shop of cluster prod"):
        caller.require(Role.OPERATOR, "prod", "shop")


@pytest.mark.portable
def test_the_database_and_python_agree_on_what_a_grant_covers():
    chance = random.Random(4)

    def word(letters):
        return "".join(chance.choices(letters, k=chance.randint(1, 3)))

    places = {(word("aA.-"), chance.choice([word("ab-"), ""])) for _ in range(80)}
    for cluster, namespace in places:
        record(actor=SYSTEM, action="place", release=f"{cluster}/{namespace}/x")
    rows, covered = Entry.objects.filter(action="place"), 0
    for number in range(40):
        grants = [
            f"{chance.choice(Role.values)} {word('aA.**')}/{word('ab-**')}"
            for _ in range(chance.randint(0, 4))
        ]
        caller = person(f"user-{number}", *grants)
        scope = caller.scope(Role.OPERATOR, cluster_field="cluster", namespace_field="namespace")
        allowed = {place for place in places if caller.may(Role.OPERATOR, *place)}
        assert set(rows.filter(scope).values_list("cluster", "namespace")) == allowed
        assert set(rows.exclude(scope).values_list("cluster", "namespace")) == places - allowed
        covered += len(allowed)
    assert covered > 50


@pytest.mark.parametrize(
    ("cluster", "namespace", "allowed"),
    [
        ("prod", "team-a", True),
        ("prod", "team-*", True),
        ("prod", "team-a*", True),
        ("prod", "team*", False),
        ("prod", "*-a", False),
        ("prod", "*", False),
        ("prod*", "team-a", False),
        ("*", "team-a", False),
    ],
)
def test_an_admin_grants_only_within_their_own_reach(cluster, namespace, allowed):
    lead = person("lead", "admin prod/team-*", "approver */*")
    asked = {"user": "lead", "role": "viewer", "cluster": cluster, "namespace": namespace}
    if allowed:
        assert admin.add_grant(caller=lead, **asked) in admin.visible_grants(lead)
    else:
        with pytest.raises(Forbidden):
            admin.add_grant(caller=lead, **asked)
    assert Grant.objects.filter(role="viewer").exists() is allowed


def test_an_admin_of_some_namespaces_cannot_reach_further_by_a_detour():
    lead, wide = person("lead", "admin prod/team-*"), person("wide", "admin */*")
    with pytest.raises(NotFound):
        admin.remove_grant(caller=lead, grant_id=wide.grants[0].pk)
    for detour in (
        lambda: admin.make_password_link(caller=lead, user="wide"),
        lambda: admin.set_group_member(caller=lead, user="lead", group="admins", member=True),
        lambda: admin.add_identity(caller=lead, user="wide", provider="slack", external_id="U1"),
        lambda: admin.add_token(caller=lead, user="wide", name="theirs"),
        lambda: admin.set_user_enabled(caller=lead, user="wide", enabled=False),
        lambda: admin.add_user(caller=lead, name="second-self"),
    ):
        with pytest.raises(Forbidden):
            detour()


def test_a_group_carries_its_grants_until_the_member_leaves():
    boss, member = person("admin", "admin */*"), person("member")
    admin.add_grant(caller=boss, group="sre", role="operator", reason="on call")
    assert Entry.objects.first().detail["reason"] == "on call"
    admin.set_group_member(caller=boss, user="member", group="sre", member=True)
    assert afresh(member).may(Role.OPERATOR, "prod", "shop")
    admin.set_group_member(caller=boss, user="member", group="sre", member=False)
    assert not afresh(member).may_anywhere(Role.VIEWER)
    assert actions("group") == ["group.joined", "group.left"]


def test_a_disabled_account_has_no_grants():
    boss, leaver = person("admin", "admin */*"), person("leaver", "admin */*")
    admin.set_user_enabled(caller=boss, user="leaver", enabled=False)
    assert afresh(leaver).grants == ()


def test_admins_cannot_lock_themselves_out():
    boss = person("admin", "admin */*")
    with pytest.raises(BadInput, match="your own admin role"):
        admin.remove_grant(caller=Caller.of(boss.user), grant_id=boss.grants[0].pk)
    with pytest.raises(BadInput, match="your own account"):
        admin.set_user_enabled(caller=boss, user="admin", enabled=False)
    assert afresh(boss).is_admin
    assert actions("grant") == ["grant.created"]


@pytest.mark.parametrize(
    "asked",
    [
        {"user": "admin", "namespace": "a,b"},
        {"user": "admin", "namespace": ""},
        {"user": "admin", "namespace": "*a*a*a*"},
        {"user": "admin", "cluster": "prod/shop"},
        {"user": "admin", "role": "root"},
        {"user": "admin", "group": "both"},
        {"group": "line\nbreak"},
        {},
    ],
)
def test_a_malformed_grant_is_refused(asked):
    with pytest.raises(BadInput):
        admin.add_grant(caller=person("admin", "admin */*"), **{"role": "viewer", **asked})
