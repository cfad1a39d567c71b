# The Secret `toolbooth` and the Gateway with TLS are yours to create: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: toolbooth
labels:
  - pairs: { app.kubernetes.io/name: toolbooth }
resources:
  - namespace.yaml
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml
  - route.yaml
  - traffic-policy.yaml
images:
  - name: toolbooth
    newName: registry.example.com/toolbooth
    newTag: 0.1.0
# Its name ends in a hash, so a change is rolled out, and a bad one stops at the first new pod.
configMapGenerator:
  - name: toolbooth
    files: [toolbooth.json]
