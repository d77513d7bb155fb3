{{- if .Values.redis.bundled }}
{{- $name := printf "%s-redis" (include "wavegate.name" .) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "wavegate.labels" . | nindent 4 }}
    app.kubernetes.io/component: redis
  ports:
    - name: redis
      port: 6379
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "wavegate.labels" . | nindent 6 }}
      app.kubernetes.io/component: redis
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "wavegate.labels" . | nindent 14 }}
      ports:
        - port: 6379
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels: {{- include "wavegate.labels" . | nindent 6 }}
      app.kubernetes.io/component: redis
  template:
    metadata:
      labels: {{- include "wavegate.podLabels" (dict "root" . "component" "redis") | nindent 8 }}
    spec:
      {{- include "wavegate.pod" (dict "root" . "user" 999) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          workingDir: /data
          command:
            - sh
            - -c
            - >-
              exec redis-server --requirepass "${REDISCLI_AUTH:?REDIS_PASSWORD is empty}"
              --appendonly yes --save "" --maxmemory-policy noeviction "$@"
            - sh
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: {{ quote .Values.existingSecret }}, key: REDIS_PASSWORD }
          ports:
            - name: redis
              containerPort: 6379
          livenessProbe:
            tcpSocket: { port: redis }
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson .Values.redis.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.redis.storage }}
{{- end }}
