objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: blog, labels: {team: blog}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: istio}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: mesh}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: other}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-a, labels: {team: shop}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-b, labels: {team: shop}}}
