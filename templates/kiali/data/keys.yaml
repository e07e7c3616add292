# The keys that tell Kiali's values from another file, and a real key from a misspelt one.

spec: [
  additional_display_details, api, auth, chat_ai, clustering, custom_dashboards, deployment, extensions,
  external_services, health_config, identity, installation_tag, istio_labels, istio_namespace,
  kiali_feature_flags, kiali_internal, kubernetes_config, login_token, server, version]

# Keys of `deployment` that other charts do not have.
access: [
  accessible_namespaces, cluster_wide_access, discovery_selectors, ingress_enabled, instance_name,
  network_policy, pod_disruption_budget, remote_cluster_resources_only, tls_config, view_only_mode]

otherDeployment: [
  additional_pod_containers_yaml, additional_pod_init_containers_yaml, additional_service_yaml, affinity,
  configmap_annotations, custom_envs, custom_secrets, dns, extra_labels, host_aliases, hpa, image_digest,
  image_name, image_pull_policy, image_pull_secrets, image_version, ingress, logger, namespace,
  node_selector, pod_annotations, pod_labels, priority_class_name, probes, replicas, resources,
  secret_name, security_context, service_annotations, service_type, strategy, tolerations,
  topology_spread_constraints, verbose_mode, version_label]

# Keys of the operator chart's values.
chart: [
  allowAdHocContainers, allowAdHocKialiImage, allowAdHocKialiNamespace, allowAllAccessibleNamespaces,
  clusterRoleCreator, cr, onlyViewOnlyMode, skipResources, watchNamespace, watchesFile]
