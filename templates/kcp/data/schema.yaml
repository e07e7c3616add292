# `values` joins the specs of the binding and of the export, so input.j2 validates each by itself.
$defs:
  bindingSpec:
    type: object
    additionalProperties: false
    properties:
      reference: {type: object}
      permissionClaims:
        type: array
        items:
          $ref: "#/$defs/claim"
          required: [state]
          properties:
            state: {enum: [Accepted, Rejected]}
      acceptedPermissionClaims: {$ref: "#/$defs/claims"}

  binding:
    properties:
      status:
        properties:
          exportPermissionClaims: {$ref: "#/$defs/claims"}

  export:
    properties:
      spec:
        properties:
          permissionClaims: {$ref: "#/$defs/claims"}

  claims: {type: array, items: {$ref: "#/$defs/claim"}}

  claim:
    type: object
    required: [resource]
    properties:
      resource: {type: string, minLength: 1}
      verbs: {type: array}
