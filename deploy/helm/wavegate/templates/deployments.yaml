{{- $name := include "wavegate.name" . }}
{{- $pools := dict "server" .Values.server "review" .Values.workers.review "rollout" .Values.workers.rollout }}
{{- $workerSeccomp := dict "type" (ternary "Unconfined" "RuntimeDefault" (eq .Values.renderIsolation "required")) }}
{{- range $component, $pool := $pools }}
{{- $worker := ne $component "server" }}
{{- $kubeconfig := and $worker $.Values.kubeconfigSecret }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $component }}
  labels: {{- include "wavegate.labels" $ | nindent 4 }}
spec:
  replicas: {{ $pool.replicas }}
  selector:
    matchLabels: {{- include "wavegate.labels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    metadata:
      labels: {{- include "wavegate.podLabels" (dict "root" $ "component" $component) | nindent 8 }}
      annotations:
        checksum/config: {{ include "wavegate.config" $ | sha256sum | quote }}
        {{- with $.Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "wavegate.pod" (dict "root" $ "seccomp" (and $worker $workerSeccomp) "chosen" (and $worker $.Values.workers.seccompProfile)) | nindent 6 }}
      {{- with $.Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- $own := set (include "wavegate.labels" $ | fromYaml) "app.kubernetes.io/component" $component }}
        {{- range . }}
        - {{ set (deepCopy .) "labelSelector" (.labelSelector | default (dict "matchLabels" $own)) | toJson }}
        {{- end }}
      {{- end }}
      {{- with $.Values.initContainers }}
      initContainers:
        {{- range . }}
        - {{ set (deepCopy .) "securityContext" (.securityContext | default $.Values.securityContext) | toJson }}
        {{- end }}
      {{- end }}
      {{- if $worker }}
      serviceAccountName: {{ include "wavegate.serviceAccount" $ | quote }}
      {{- end }}
      automountServiceAccountToken: {{ and $worker (ne (include "wavegate.stateNamespaces" $) "") }}
      containers:
        - name: wavegate
          image: {{ include "wavegate.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          {{- if $worker }}
          args: [worker, --config, /etc/wavegate/config/wavegate.server.yml, --only, {{ $component }}, --probes]
          {{- else }}
          args: [serve, --config, /etc/wavegate/config/wavegate.server.yml, --no-workers]
          {{- end }}
          envFrom:
            - secretRef:
                name: {{ quote $.Values.existingSecret }}
            {{- if and (eq $component "rollout") $.Values.workers.rolloutSecret }}
            - secretRef:
                name: {{ quote $.Values.workers.rolloutSecret }}
            {{- end }}
          env:
            {{- if $.Values.redis.bundled }}
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: {{ quote $.Values.existingSecret }}, key: REDIS_PASSWORD }
            - name: WAVEGATE_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@{{ $name }}-redis:6379
            {{- else }}
            {{- /* Named, so that a pod without it stops, and does not start a private Redis. */}}
            - name: WAVEGATE_REDIS_URL
              valueFrom:
                secretKeyRef: { name: {{ quote $.Values.existingSecret }}, key: WAVEGATE_REDIS_URL }
            {{- end }}
            - name: WAVEGATE_LOG_LEVEL
              value: {{ $.Values.logLevel }}
            {{- if eq $.Values.renderIsolation "best-effort" }}
            - name: WAVEGATE_RENDER_ISOLATION
              value: best-effort
            {{- end }}
            {{- if $kubeconfig }}
            - name: KUBECONFIG
              value: /etc/wavegate/kube/config
            {{- end }}
            {{- with $.Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 3000
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources: {{ toJson $pool.resources }}
          securityContext: {{ toJson $.Values.securityContext }}
          volumeMounts:
            - { name: config, mountPath: /etc/wavegate/config, readOnly: true }
            - { name: data, mountPath: /var/lib/wavegate }
            - { name: tmp, mountPath: /tmp }
            {{- if $kubeconfig }}
            - { name: kubeconfig, mountPath: /etc/wavegate/kube, readOnly: true }
            {{- end }}
            {{- range $.Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- range $.Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
        - name: config
          configMap: { name: {{ $name }} }
        - name: data
          emptyDir: {}
        - name: tmp
          emptyDir: {}
        {{- if $kubeconfig }}
        - name: kubeconfig
          secret: { secretName: {{ quote $kubeconfig }}, defaultMode: 288 }
        {{- end }}
{{- with $.Values.podDisruptionBudget }}
{{- if .enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-{{ $component }}
  labels: {{- include "wavegate.labels" $ | nindent 4 }}
spec:
  {{- pick . (ternary "minAvailable" "maxUnavailable" (hasKey . "minAvailable")) | toYaml | nindent 2 }}
  selector:
    matchLabels: {{- include "wavegate.labels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
{{- end }}
{{- end }}
{{- end }}
