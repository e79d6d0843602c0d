"""Recovers one release inside the test's process, naming resources as "Kind name"."""

from recovery.comparing import compare_with_revision
from recovery.deciding import approve_plan
from recovery.proposing import propose_plan
from refloat.sandbox.api import ApiError
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, named

# An upgrade from the first to the second fails, whatever else it holds.
BLOCKER = [{**config_map("lock", a=each), "immutable": True} for each in "12"]


class Desk:
    def __init__(self, app, mirrored, proposer, approver, run_plan):
        self.app = app
        self.proposer = proposer
        self.approver = approver
        self.run = run_plan
        self.mirror = lambda: mirrored(app.namespace, app.name)

    def breaks(self, before, after, *flags, meanwhile=None):
        install(self.app, *before)
        if meanwhile:
            meanwhile()
        self.app.chart("2.0.0", *after)
        self.app.deploy_fails(*flags)

    def survey(self, target=None):
        return compare_with_revision(caller=self.proposer, release=self.mirror(), target=target)

    def offer(self, name, target=None):
        survey = self.survey(target)
        return survey.offers[keys(survey)[name]]

    def propose(self, target=None, actions=None, *, confirm=(), skip_hooks=(), timeout=None):
        key = keys(self.survey(target))
        return propose_plan(
            caller=self.proposer,
            ref=self.app.id,
            target=target,
            reason="a test",
            actions={key[name]: action for name, action in (actions or {}).items()},
            confirm=[key.get(name, name) for name in confirm],
            skip_hooks=skip_hooks,
            timeout=timeout,
        )

    def approve(self, plan):
        return approve_plan(caller=self.approver, plan=plan, digest=plan.digest)

    def attempt(self, *choices, **lists):
        return self.run(self.approve(self.propose(*choices, **lists)))

    def recover(self, *choices, **lists):
        plan = self.attempt(*choices, **lists)
        assert (plan.state, plan.error, plan.stale_changes) == ("succeeded", "", [])
        statuses = self.app.statuses()
        assert (statuses[-1], statuses.count("deployed")) == ("deployed", 1)
        return plan

    def leave_unwell(self, *choices, **lists):
        """Every step runs, and the release is still down or degraded."""
        plan = self.attempt(*choices, **lists)
        assert (plan.state, plan.error.partition(":")[0]) == ("failed", "Not recovered")
        assert self.app.statuses()[-1] == "deployed"
        return plan

    def ownerless(self):
        return [
            each["metadata"]["name"]
            for kind in ("pods", "replicasets", "controllerrevisions")
            for each in self.app.objects(kind)
            if not {"ownerReferences", "deletionTimestamp"} & each["metadata"].keys()
        ]

    def refuse_for_real(self, wait_for, group, resource, allowed):
        """Installs a policy that passes every dry-run, but only real creates that are `allowed`."""
        name = self.app.namespace
        rule = {"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"]}
        match = {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
            "resourceRules": [
                {**rule, "resources": [resource]},
                {**rule, "apiGroups": [""], "resources": ["podtemplates"]},
            ],
        }
        expression = f"request.kind.kind != 'PodTemplate' && (request.dryRun || {allowed})"
        api = "admissionregistration.k8s.io/v1"
        validations = [{"expression": expression, "message": "not for real"}]
        self.app.create(
            named(
                api,
                "ValidatingAdmissionPolicy",
                name,
                spec={"matchConstraints": match, "validations": validations},
            ),
            named(
                api,
                "ValidatingAdmissionPolicyBinding",
                name,
                spec={"policyName": name, "validationActions": ["Deny"]},
            ),
        )
        wait_for(self._refuses_probe)

    def _refuses_probe(self):
        template = {"spec": {"containers": [{"name": "a", "image": "a"}]}}
        probe = named("v1", "PodTemplate", "probe", template=template)
        try:
            self.app.api.request("POST", self.app.path("podtemplates"), probe, dryRun="All")
        except ApiError as error:
            return "not for real" in str(error)
        return False


def keys(survey):
    return {str(each.identity): each.key for each in survey.comparison.resources}


def relabelled(workload, **labels):
    workload["spec"]["selector"] = {"matchLabels": labels}
    workload["spec"]["template"]["metadata"]["labels"] = labels
    return workload


def images(app):
    living = (pod for pod in app.objects("pods") if "deletionTimestamp" not in pod["metadata"])
    return sorted(pod["spec"]["containers"][0]["image"].partition("/")[2] for pod in living)


def descriptions(plan):
    return [step.description for step in plan.steps.all()]
