type: object
required: [primary]
additionalProperties: false
properties:
  primary:
    description: resource is the plural, and the core group is ""
    type: object
    required: [group, resource]
    additionalProperties: false
    properties:
      group: {type: string}
      resource: {type: string, minLength: 1}
      verbs: {$ref: "#/$defs/verbs"}
      status: {type: boolean}
      finalizers: {type: boolean}
  dependents:
    type: array
    items:
      description: resource is the plural, and the core group is ""
      type: object
      required: [group, resource]
      additionalProperties: false
      properties:
        group: {type: string}
        resource: {type: string, minLength: 1}
        verbs: {$ref: "#/$defs/verbs"}
        namespaces: {$ref: "#/$defs/namespaces"}
        feature: {type: string, minLength: 1}
  namespaces: {$ref: "#/$defs/namespaces"}
  validateCrds: {type: boolean}
  leaderElection: {type: boolean}

$defs:
  verbs: {type: array, items: {type: string, minLength: 1}}
  # YAML reads a namespace called 123 as a number.
  namespaces: {type: array, items: {type: [string, integer], minLength: 1}}
