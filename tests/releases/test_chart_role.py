import pytest

from releases.kube.chart_role import ChartRole

RECOVERY, RULE = "set `rbac.mode=recovery`", "add a rule to `rbac.clusterRules`"


@pytest.mark.parametrize(
    ("role", "missing", "changes"),
    [
        (("read-only", ()), ("patch", "apps", "shop"), [RECOVERY]),
        (("read-only", ()), ("get", "kafka.io", "shop"), ["add `kafka.io` to `rbac.readGroups`"]),
        (("read-only", ("shop",)), ("patch", "", ""), [RECOVERY, RULE]),
        (("recovery", ("shop",)), ("patch", "", ""), [RULE]),
        (("recovery", ("shop",)), ("get", "", "web"), ["add `web` to `cluster.namespaces`"]),
        (("recovery", ()), ("escalate", "", "shop"), ["set `rbac.escalate=true`"]),
        (("recovery", ()), ("impersonate", "", ""), ["set `cluster.impersonate=true`"]),
        (("recovery", ()), ("patch", "", "shop"), []),
    ],
)
def test_a_missing_right_names_the_value_that_grants_it(role, missing, changes):
    assert ChartRole(*role).changes_for(*missing) == changes
