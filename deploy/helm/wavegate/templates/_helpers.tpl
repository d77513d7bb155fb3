{{/* Short enough for the longest suffix, and for a StatefulSet's revision label. */}}
{{- define "wavegate.name" -}}
{{- ternary .Release.Name (printf "%s-wavegate" .Release.Name) (contains "wavegate" .Release.Name) | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{- define "wavegate.labels" -}}
app.kubernetes.io/name: wavegate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "wavegate.config" -}}
{{ toYaml (merge (dict "version" 1 "listen" "0.0.0.0:3000" "dataDirectory" "/var/lib/wavegate") .Values.config) }}
{{- end }}

{{/* The state namespaces of the clusters that are this one, with spaces between. Empty if none is. */}}
{{- define "wavegate.stateNamespaces" -}}
{{- $names := list }}
{{- range .Values.config.clusters }}
{{- if and . .inCluster }}{{ $names = append $names (.stateNamespace | default "wavegate-system") }}{{ end }}
{{- end }}
{{- uniq $names | join " " }}
{{- end }}

{{- define "wavegate.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (printf "%s-worker" (include "wavegate.name" .)) -}}
{{- end }}

{{- define "wavegate.image" -}}
{{- $image := .Values.image -}}
{{- $image.repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end -}}
{{- end }}

{{/* A pod's labels. Takes root and component. Those of its selector win. */}}
{{- define "wavegate.podLabels" -}}
{{- toYaml (merge (dict "app.kubernetes.io/component" .component) (include "wavegate.labels" .root | fromYaml) .root.Values.podLabels) -}}
{{- end }}

{{/* What every pod has. Takes root, and may take seccomp and the user that its data belongs to. */}}
{{- define "wavegate.pod" -}}
{{- /* A Service named wavegate would otherwise set WAVEGATE_ variables. */ -}}
enableServiceLinks: false
{{- $context := deepCopy .root.Values.podSecurityContext }}
{{- if and $context.runAsUser (ne (toJson (get .root.Values.securityContext "runAsUser")) "null") }}
{{- $user := ternary (.user | default 10001) (int $context.runAsUser) (eq (int $context.runAsUser) 10001) }}
{{- $context = merge (set $context "runAsUser" $user) (dict "runAsGroup" $user "fsGroup" $user) }}
{{- else }}
{{- $context = omit $context "runAsUser" }}
{{- end }}
{{- $seccomp := .chosen | default $context.seccompProfile | default .seccomp | default (dict "type" "RuntimeDefault") }}
securityContext: {{ set $context "seccompProfile" $seccomp | toJson }}
{{- with .root.Values.affinity }}
affinity: {{ toJson . }}
{{- end }}
{{- with .root.Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .root.Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .root.Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* A Role and its binding to the workers. Takes root, name, namespace and rules; with no namespace, a ClusterRole. */}}
{{- define "wavegate.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $name := printf "%s:%s:%s" .root.Release.Namespace (include "wavegate.name" .root) .name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ quote $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "wavegate.labels" .root | nindent 4 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ quote $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "wavegate.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "wavegate.serviceAccount" .root | quote }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}
