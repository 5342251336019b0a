apiVersion: v2
name: askless
description: Label bank transactions for less. Bring PostgreSQL, Redis, and S3 or a shared volume.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
