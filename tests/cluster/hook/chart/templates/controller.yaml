{{ include "shop.deployment" (dict "name" .Release.Name "namespace" (include "shop.namespace" .) "account" (include "shop.account" .)) }}
