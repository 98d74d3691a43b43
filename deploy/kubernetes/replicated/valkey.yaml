# What the replicas share. For a managed Valkey or Redis, leave this file out and change `state.url`.
apiVersion: v1
kind: Service
metadata:
  name: valkey
  namespace: toolsift
spec:
  selector: {app: valkey}
  ports: [{name: valkey, port: 6379}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: valkey
  namespace: toolsift
spec:
  serviceName: valkey
  selector:
    matchLabels: {app: valkey}
  template:
    metadata:
      labels: {app: valkey}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: valkey/valkey:9-alpine
          command: [valkey-server, --dir, /data, --appendonly, "yes", --maxmemory, 1gb, --requirepass, $(PASSWORD)]
          ports: [{name: valkey, containerPort: 6379}]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: toolsift, key: valkey-password}
          readinessProbe:
            tcpSocket: {port: valkey}
            periodSeconds: 2
          livenessProbe:
            tcpSocket: {port: valkey}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {cpu: "1", memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
