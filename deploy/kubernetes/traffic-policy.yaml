# For Envoy Gateway. The Gateway API itself cannot hash on a header: for others, see docs/deploy.md.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: toolbooth
spec:
  targetRefs:
    - { group: gateway.networking.k8s.io, kind: HTTPRoute, name: toolbooth }
  # A client stays on one pod, so that its calls reach the same session or process of a server.
  loadBalancer:
    type: ConsistentHash
    consistentHash:
      type: Headers
      headers: [{ name: Authorization }]
  # Only a request that was never sent goes to another pod. Any other trigger could run a tool twice.
  retry:
    retryOn: { triggers: [connect-failure] }
  # Every open stream is a request in progress, and Envoy allows 1,024 unless told otherwise.
  circuitBreaker: { maxConnections: 30000, maxParallelRequests: 30000, maxPendingRequests: 30000 }
