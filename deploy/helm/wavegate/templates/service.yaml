{{- $name := include "wavegate.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}
    app.kubernetes.io/component: server
spec:
  selector: {{- include "wavegate.labels" . | nindent 4 }}
    app.kubernetes.io/component: server
  ports:
    - name: http
      port: 80
      targetPort: http
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{ merge (include "wavegate.labels" $ | fromYaml) .labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "wavegate.labels" $ | nindent 6 }}
      app.kubernetes.io/component: server
  endpoints:
    - { port: http, path: /metrics, interval: {{ quote .interval }} }
{{- end }}
{{- end }}
{{- with .Values.ingress }}
{{- if .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  labels: {{- include "wavegate.labels" $ | nindent 4 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ quote .tlsSecret }}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- /* Webhooks and pages. The metrics and probes stay inside the cluster. */}}
          {{- range list "/api" "/r" "/ui" "/" }}
          - path: {{ . }}
            pathType: {{ ternary "Exact" "Prefix" (eq . "/") }}
            backend:
              service:
                name: {{ $name }}
                port: { name: http }
          {{- end }}
{{- end }}
{{- end }}
