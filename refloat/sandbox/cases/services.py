"""Services whose addresses and ports stand in an upgrade's way."""

from refloat.sandbox.api import Object
from refloat.sandbox.app import App
from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.objects import deployment, service


def metrics(tag: str, port: int = 9090, **spec: str) -> list[Object]:
    return [
        service("metrics", port, ports=[{"name": "http", "port": port}], **spec),
        deployment("metrics", tag),
    ]


def service_headless_to_loadbalancer(app: App) -> None:
    """The Deployment is upgraded; its headless Service cannot become a load balancer."""
    install(app, *metrics("1", clusterIP="None"))
    fail_upgrade(app, *metrics("2", type="LoadBalancer"), because="clusterIP")
    app.wait_ready()


def on_node_port(name: str, node_port: int, **port: int) -> Object:
    ports = [{"port": 80, "nodePort": node_port, **port}]
    return service(name, type="NodePort", selector={"app": "web"}, ports=ports)


def nodeport_rename(app: App) -> None:
    """Helm creates the renamed Service while the old one still holds their node port."""
    port = _free_node_port(app)
    install(app, on_node_port("web", port))
    fail_upgrade(app, on_node_port("web-public", port), because="already allocated")


def _free_node_port(app: App) -> int:
    [probe] = app.create(service("probe", type="NodePort"))
    app.delete("service", "probe")
    return int(probe["spec"]["ports"][0]["nodePort"])


def without_address(port: int) -> Object:
    return service("web", clusterIP="", ports=[{"name": "http", "port": port}])


def service_empty_cluster_ip(app: App) -> None:
    """The chart's empty clusterIP is sent over the assigned one."""
    install(app, without_address(80))
    fail_upgrade(app, without_address(8080), because="clusterIP")


def looking_itself_up(target_port: int) -> str:
    return """
        {{- $spec := (lookup "v1" "Service" .Release.Namespace "hook").spec | default dict }}
        apiVersion: v1
        kind: Service
        metadata:
          name: hook
        spec:
          {{- range $field := list "type" "clusterIP" "clusterIPs" "ipFamilies" "ipFamilyPolicy" }}
          {{- if hasKey $spec $field }}
          {{ $field }}: {{ get $spec $field | toJson }}
          {{- end }}
          {{- end }}
          selector:
            app: hook
          ports:
            - port: 443
              targetPort: TARGET
    """.replace("TARGET", str(target_port))


def service_lookup_rollback(app: App) -> None:
    """Only revision 2 holds the address that it looked up, so a rollback tries to unset it."""
    install(app, looking_itself_up(9443))
    app.chart("2.0.0", looking_itself_up(9876))
    app.deploy()
    app.rollback_fails(1, because="clusterIP")
