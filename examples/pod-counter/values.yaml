image: example.com/pod-counter:1.0.0
rbac:
  # Turn this off if your platform team grants the rights.
  create: true
