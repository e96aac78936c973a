"""A `ray.cluster_utils.Cluster` in a process of its own. A line of input adds or kills a node, or asks the demand."""

import sys

from ray.autoscaler.v2.sdk import get_cluster_status
from ray.cluster_utils import Cluster

QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 4,
}

head = {"num_cpus": 0, "include_dashboard": False, "temp_dir": sys.argv[1], "_system_config": QUICK_TO_NOTICE}
cluster, nodes = Cluster(initialize_head=True, head_node_args=head), []
print(cluster.address, flush=True)
for line in sys.stdin:
    if line.strip() == "demand":
        # What an autoscaler would be told.
        waiting = get_cluster_status(cluster.address).resource_demands.ray_task_actor_demand
        print(sum(bundle.count for each in waiting for bundle in each.bundles_by_count), flush=True)
        continue
    if line.strip() == "add":
        nodes.append(cluster.add_node(num_cpus=2, num_gpus=2))
    else:
        cluster.remove_node(nodes.pop(), allow_graceful=False)
    print(len(nodes), flush=True)
while nodes:
    cluster.remove_node(nodes.pop(), allow_graceful=False)
cluster.remove_node(cluster.head_node, allow_graceful=False)
