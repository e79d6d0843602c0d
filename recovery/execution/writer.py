"""The only place where Refloat really writes to a cluster."""

import logging

from releases.kube.client import KubeClient, Reply, Write

logger = logging.getLogger(__name__)


def perform(client: KubeClient, write: Write) -> Reply:
    reply = client.send(write)
    logger.info(
        "Wrote to the cluster",
        extra={"method": write.method, "path": write.path, "status": reply.status},
    )
    return reply
