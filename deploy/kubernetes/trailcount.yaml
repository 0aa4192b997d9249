# Counts the access logs of an ingress controller's pods, with one agent on each node.
#
# Build the image from the Dockerfile beside this file, and set its name, the three
# addresses and the pattern in files below. Then: kubectl apply -f trailcount.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: trailcount
data:
  telegraf.conf: |
    [agent]
      hostname = "${NODE_NAME}"

    [[inputs.execd]]
      command = ["/usr/bin/trailcount", "--config", "/etc/trailcount/trailcount.conf"]
      signal = "STDIN"

    [[outputs.influxdb]]
      urls = ["${INFLUXDB_URL}"]
  trailcount.conf: |
    [[inputs.trailcount]]
      servers = ["${MEMCACHED_0}", "${MEMCACHED_1}"]
      prefix = "ingress"
      # A pod's own name changes with each update, and would seem a new host.
      hostname = "${NODE_NAME}"
      state_file = "/var/lib/trailcount/ingress.db"

      [[inputs.trailcount.access_log]]
        # The kubelet names each link POD_NAMESPACE_CONTAINER-ID.log.
        files = ["/var/log/containers/ingress-nginx-controller-*_controller-*.log"]
        # A node with no such pod serves nothing, and is not missing.
        optional = true
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: trailcount
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: trailcount
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trailcount
    spec:
      automountServiceAccountToken: false
      # A node that has the pods and no agent would be left out with no sign.
      tolerations:
        - operator: Exists
      containers:
        - name: telegraf
          image: trailcount:latest
          imagePullPolicy: IfNotPresent
          # The image's own entry point would switch to a user who cannot read the logs.
          command: ["telegraf", "--config", "/etc/trailcount/telegraf.conf"]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            # Name each memcached pod, and not a service that balances between them.
            - name: MEMCACHED_0
              value: memcached-0.memcached:11211
            - name: MEMCACHED_1
              value: memcached-1.memcached:11211
            - name: INFLUXDB_URL
              value: http://influxdb:8086
          securityContext:
            # The logs and the state folder belong to root. Their owner needs no capability.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: ["ALL"]
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
          volumeMounts:
            - name: config
              mountPath: /etc/trailcount
              readOnly: true
            - name: links
              mountPath: /var/log/containers
              readOnly: true
            # The links lead here. With Docker as the runtime, also mount /var/lib/docker/containers.
            - name: logs
              mountPath: /var/log/pods
              readOnly: true
            - name: state
              mountPath: /var/lib/trailcount
      volumes:
        - name: config
          configMap:
            name: trailcount
        - name: links
          hostPath:
            path: /var/log/containers
        - name: logs
          hostPath:
            path: /var/log/pods
        - name: state
          hostPath:
            path: /var/lib/trailcount
            type: DirectoryOrCreate
