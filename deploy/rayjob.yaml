# kubectl apply -f deploy/rayjob.yaml, after pushing the image and naming it below.
# The run's folder is on a volume, so that it outlives the cluster and can be resumed.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: adaptnet-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: adaptnet
spec:
  entrypoint: adaptnet run intruder --address auto --out /runs/intruder
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        disable-usage-stats: "true"
      template:
        spec:
          securityContext:
            fsGroup: 1000
          containers:
            - name: head
              image: adaptnet:0.1.0
              resources:
                limits: {cpu: "2", memory: 6Gi}
              volumeMounts:
                - {name: runs, mountPath: /runs}
          volumes:
            - name: runs
              persistentVolumeClaim:
                claimName: adaptnet-runs
    workerGroupSpecs:
      - groupName: workers
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: adaptnet:0.1.0
                resources:
                  limits: {cpu: "2", memory: 4Gi}
