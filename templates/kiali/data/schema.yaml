# The values that bear on permissions. A CR's spec may stand at the top, under `spec`, or under the chart's `cr.spec`.
$ref: "#/$defs/spec"
properties:
  spec: {$ref: "#/$defs/spec"}
  cr:
    type: object
    properties:
      namespace: {type: string}
      spec: {$ref: "#/$defs/spec"}
  allowAdHocKialiNamespace: {type: boolean}
  allowAllAccessibleNamespaces: {type: boolean}
  watchNamespace: {type: string}
  watchesFile: {type: string}

$defs:
  spec:
    type: object
    properties:
      # Each has a data file of its name.
      version: {enum: [default, v2.27, v2.22, v2.17, v2.11, v2.4, v1.73]}
      auth:
        type: object
        properties:
          strategy: {enum: [anonymous, header, openid, openshift, token, ""]}
      deployment: {$ref: "#/$defs/deployment"}
      external_services:
        type: object
        properties:
          istio:
            type: object
            properties:
              root_namespace: {type: string}
      istio_namespace: {type: string}
      kiali_feature_flags:
        type: object
        properties:
          disabled_features: {type: array}
          certificates_information_indicators:
            type: object
            properties:
              enabled: {type: boolean}
              secrets: {type: array}
      login_token:
        type: object
        properties:
          signing_key: {type: string}

  deployment:
    type: object
    properties:
      accessible_namespaces: {type: array, items: {type: string}}
      cluster_wide_access: {type: boolean}
      discovery_selectors:
        type: object
        properties:
          default: {type: array, items: {$ref: "#/$defs/selector"}}
      hpa:
        $ref: "#/$defs/hasSpec"
        properties:
          api_version: {type: string}
      ingress: {$ref: "#/$defs/hasEnabled"}
      ingress_enabled: {type: boolean}
      instance_name: {type: string}
      namespace: {type: string}
      network_policy: {$ref: "#/$defs/hasEnabled"}
      pod_disruption_budget: {$ref: "#/$defs/hasSpec"}
      remote_cluster_resources_only: {type: boolean}
      tls_config:
        type: object
        properties:
          source: {type: string}
      view_only_mode: {type: boolean}

  selector:
    description: a selector has matchLabels or matchExpressions
    type: object
    anyOf:
      - {required: [matchLabels], properties: {matchLabels: {minProperties: 1}}}
      - {required: [matchExpressions], properties: {matchExpressions: {minItems: 1}}}

  hasEnabled:
    type: object
    properties:
      enabled: {type: boolean}

  hasSpec:
    type: object
    properties:
      spec: {type: object}
