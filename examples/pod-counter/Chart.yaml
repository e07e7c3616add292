apiVersion: v2
name: pod-counter
description: An ordinary chart, whose pod watches the other pods
version: 1.0.0
