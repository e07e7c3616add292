# `values` joins the specs of the graph and of its instance, so input.j2 validates the graph by itself.
properties:
  defaultServiceAccounts:
    description: it maps namespaces to ServiceAccount names
    type: object
    additionalProperties: {type: string}

$defs:
  graph:
    description: a graph has schema.kind and a list of resources
    type: object
    required: [schema]
    properties:
      schema:
        type: object
        required: [kind]
        properties:
          kind: {type: string}
      resources: {type: array, items: {$ref: "#/$defs/resource"}}

  resource:
    description: a resource has an id, and a template or an externalRef
    type: object
    required: [id]
    properties:
      id: {type: string, minLength: 1}
      includeWhen: {type: array}
    if: {required: [template], properties: {template: {minProperties: 1}}}
    then: {properties: {template: {$ref: "#/$defs/manifest"}}}
    else:
      description: a resource has a template or an externalRef
      required: [externalRef]
      properties: {externalRef: {$ref: "#/$defs/manifest"}}

  manifest:
    type: object
    required: [apiVersion, kind]
    properties:
      apiVersion: {type: string}
      kind: {type: string}
