from recovery.execution.errors import Interrupted
from recovery.execution.pods import replace_stuck_pod
from recovery.execution.readiness import vanished_job_obstacle, workload_obstacle
from recovery.execution.run import Run
from recovery.predict.nodes import ready_on_live_nodes
from recovery.predict.restarts import recent_crash, running_pods, seconds_to_prove
from recovery.predict.rollouts import ROLLING
from recovery.steps import kinds
from recovery.steps.approved import gone
from recovery.steps.wait import Wait


def carry_out(run: Run, step: Wait) -> str:
    run.wait(lambda: _obstacle(run, step))
    live = run.read(step.path) if step.kind in ROLLING else None
    if live and (seconds := seconds_to_prove(running_pods(run.client, live))):
        run.sleep(seconds)
        run.wait(lambda: _obstacle(run, step))
    if live and step.kind == kinds.DAEMON_SET:
        return ready_on_live_nodes(run.client, live) or "Ready."
    replaced = run.notes.get("replaced")
    return f"Ready, after replacing the stuck {', '.join(replaced)}." if replaced else "Ready."


def _obstacle(run: Run, step: Wait) -> str:
    live = run.read(step.path)
    if live is None and step.kind == kinds.JOB:
        return vanished_job_obstacle(run, step.identity)
    if live is None:
        raise Interrupted(gone(step.identity))
    obstacle = workload_obstacle(run, live)
    if obstacle and step.kind == kinds.STATEFUL_SET:
        replace_stuck_pod(run, live)
    if obstacle and step.kind == kinds.DAEMON_SET and ready_on_live_nodes(run.client, live):
        obstacle = ""
    if not obstacle and step.kind in ROLLING:
        return recent_crash(running_pods(run.client, live))
    return obstacle
