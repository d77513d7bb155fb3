{{- $rbac := .Values.rbac }}
{{- $stateNamespaces := include "wavegate.stateNamespaces" . | splitList " " | compact }}
{{- if and (not $stateNamespaces) (or $rbac.namespaces $rbac.follow $rbac.impersonate $rbac.clusterRules) }}
{{- fail "rbac grants rights in this cluster, but no entry of config.clusters has inCluster: true." }}
{{- end }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "wavegate.serviceAccount" . | quote }}
  labels: {{- include "wavegate.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}

{{- range $stateNamespaces }}
{{- if eq . $.Release.Namespace }}
{{- fail (printf "Install wavegate outside its state namespace, %s: whoever may write records there could rewrite the server's config." .) }}
{{- end }}
{{- if $rbac.createStateNamespace }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote . }}
  annotations:
    {{- /* Its records say which migrations have run, so it outlives the release. */}}
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}
{{- $records := dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "get" "list" "create" "update" "delete") }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "get" "list" "watch" "create" "update" "delete") }}
{{- include "wavegate.grant" (dict "root" $ "name" "state" "namespace" . "rules" (list $records $leases)) }}
{{- end }}

{{- /* Reading these explains a failed step, and spares the replicas of an autoscaled workload. */}}
{{- $rules := list
  (dict "apiGroups" (list "") "resources" (list "namespaces" "pods/log") "verbs" (list "get"))
  (dict "apiGroups" (list "") "resources" (list "events" "pods") "verbs" (list "list"))
  (dict "apiGroups" (list "autoscaling") "resources" (list "horizontalpodautoscalers") "verbs" (list "list")) }}
{{- range $group, $resources := $rbac.resources }}
{{- if $resources }}
{{- $verbs := list "get" "list" "watch" "create" "update" "patch" "delete" }}
{{- $rules = append $rules (dict "apiGroups" (list (ternary "" $group (eq $group "core"))) "resources" $resources "verbs" $verbs) }}
{{- end }}
{{- end }}
{{- range $rbac.namespaces }}
{{- if has . (append $stateNamespaces $.Release.Namespace) }}
{{- fail (printf "rbac.namespaces cannot hold %s: a repository that deploys there could read wavegate's credentials or rewrite its records." .) }}
{{- end }}
{{- include "wavegate.grant" (dict "root" $ "name" "deploy" "namespace" . "rules" $rules) }}
{{- end }}

{{- range $rbac.impersonate }}
{{- $account := split ":" . }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "serviceaccounts") "resourceNames" (list $account._1) "verbs" (list "impersonate") }}
{{- include "wavegate.grant" (dict "root" $ "name" (printf "as-%s" $account._1) "namespace" $account._0 "rules" (list $rule)) }}
{{- end }}

{{- with $rbac.clusterRules }}
{{- include "wavegate.grant" (dict "root" $ "name" "cluster" "rules" .) }}
{{- end }}

{{- if $rbac.follow }}
{{- $read := list "get" "list" "watch" }}
{{- $following := list
  (dict "apiGroups" (list "argoproj.io") "resources" (list "applications") "verbs" $read)
  (dict "apiGroups" (list "kustomize.toolkit.fluxcd.io") "resources" (list "kustomizations") "verbs" $read)
  (dict "apiGroups" (list "helm.toolkit.fluxcd.io") "resources" (list "helmreleases") "verbs" $read)
  (dict "apiGroups" (list "apps" "batch") "resources" (list "daemonsets" "deployments" "replicasets" "statefulsets" "cronjobs" "jobs") "verbs" $read)
  (dict "apiGroups" (list "") "resources" (list "events" "pods" "pods/log") "verbs" $read) }}
{{- include "wavegate.grant" (dict "root" $ "name" "follow" "rules" $following) }}
{{- end }}
