#!/usr/bin/env bash
# Starts Kubernetes' API server on a test host, with no controller and no node, and points $KUBECONFIG at it.
# The servers listen on loopback, keep their files in the current folder, and end with the host.
set -euo pipefail

token=$(openssl rand -hex 16)
echo "$token,tester,1,system:masters" >users.csv
openssl ecparam -name prime256v1 -genkey -noout -out accounts.key

etcd --data-dir "$TMPDIR/etcd" >etcd.log 2>&1 &
kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
	--endpoint-reconciler-type=none --cert-dir=certificates --token-auth-file=users.csv \
	--service-account-issuer=test --service-account-key-file=accounts.key \
	--service-account-signing-key-file=accounts.key >apiserver.log 2>&1 &

kubectl config set-cluster test --server=https://127.0.0.1:6443 --certificate-authority=certificates/apiserver.crt
kubectl config set-credentials tester --token="$token"
kubectl config set-context test --cluster=test --user=tester
kubectl config use-context test

until { kubectl get --raw /readyz && kubectl get namespace default; } 2>/dev/null; do
	if ((SECONDS > 50)); then
		tail etcd.log apiserver.log >&2
		exit 1
	fi
	sleep 1
done
