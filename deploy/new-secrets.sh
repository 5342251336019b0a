#!/bin/sh
# Write new random secrets for docker-compose.yml: new-secrets.sh [FILE, by default .env].
set -euC  # -C: never overwrite, since the database knows the old password.
umask 077
for name in POSTGRES_PASSWORD REDIS_PASSWORD ASKLESS_SERVICE_TOKEN ASKLESS_KEY; do
  echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done > "${1:-$(dirname "$0")/../.env}"
