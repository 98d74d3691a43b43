# The way in: http://toolsift.toolsift/mcp. The config map `nginx` is made from deploy/nginx/nginx.conf.
apiVersion: v1
kind: ConfigMap
metadata:
  name: replicas
  namespace: toolsift
data:
  replicas.conf: |
    resolver kube-dns.kube-system.svc.cluster.local valid=2s;
    server toolsift-0.replicas.toolsift.svc.cluster.local:8765 resolve max_fails=0;
    server toolsift-1.replicas.toolsift.svc.cluster.local:8765 resolve max_fails=0;
---
apiVersion: v1
kind: Service
metadata:
  name: toolsift
  namespace: toolsift
spec:
  selector: {app: balancer}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: balancer
  namespace: toolsift
spec:
  replicas: 2 # both hash alike, so either may take any request
  selector:
    matchLabels: {app: balancer}
  template:
    metadata:
      labels: {app: balancer}
    spec:
      terminationGracePeriodSeconds: 40
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsUser: 101
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nginx
          image: nginx:1.30-alpine
          command: [nginx, -p, /tmp, -e, stderr, -c, /etc/balancer/nginx.conf]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: http}
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the service no longer sends connections here
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/balancer, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: nginx}
              - configMap: {name: replicas}
        - {name: tmp, emptyDir: {}}
