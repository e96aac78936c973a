# A search on a KubeRay cluster of four GPUs. It needs KubeRay 1.5.1 or later, for the token.
#
# Build an image with evoflock and a CUDA build of torch, and put its name in place of my-evoflock:0.1.0. Then:
#
#     kubectl apply -f rayjob.yaml
#     kubectl logs --follow job/evoflock
#
# The run folder is /runs/search on the claim evoflock-runs, which outlives the cluster. A job that finds a run there
# goes on with it and does not read spec.toml, so give each new search its own folder.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: evoflock-runs
spec:
  # Only the head mounts it. Workers get the data through Ray.
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: evoflock-search
data:
  spec.toml: |
    model = "bn-mlp"
    budget = 500
    seed = 1
    # "auto" would settle on the CPU if no GPU worker had joined yet.
    device = "cuda"

    # For your own table, put it on the claim or in the image, and give path and target in place of sample.
    [data]
    sample = "diabetes"
  # Keep --workers equal to the replicas of the worker group.
  start.sh: |
    if [ -f /runs/search/spec.toml ]; then
      exec evoflock resume /runs/search --address auto --workers 4
    else
      exec evoflock run /etc/evoflock/spec.toml --address auto --workers 4 --out /runs/search
    fi
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: evoflock
spec:
  # KubeRay pastes this unquoted into the submitter's shell line, so an `if` or `||` here would not reach the head.
  entrypoint: sh /etc/evoflock/start.sh
  # Each retry gets a new cluster, and resumes from the journal.
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    # The version of Ray in your image.
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      # The search itself runs here, and no trial does.
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          securityContext:
            # Lets an image whose user is not root write to the claim.
            fsGroup: 100
          containers:
            - name: head
              image: my-evoflock:0.1.0
              # Even so, a head asks the cloud's metadata address where it is, unless the image has a file
              # ~/ray_bootstrap_config.yaml. It may hold just {}.
              env:
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: disabled}
                - {name: RAY_ENABLE_UV_RUN_RUNTIME_ENV, value: "0"}
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: runs, mountPath: /runs}
                - {name: search, mountPath: /etc/evoflock, readOnly: true}
          volumes:
            - name: runs
              persistentVolumeClaim: {claimName: evoflock-runs}
            - name: search
              configMap: {name: evoflock-search}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: my-evoflock:0.1.0
                env:
                  - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                  - {name: RAY_USAGE_STATS_REPORT_URL, value: disabled}
                  - {name: RAY_ENABLE_UV_RUN_RUNTIME_ENV, value: "0"}
                resources:
                  limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: "1"}
