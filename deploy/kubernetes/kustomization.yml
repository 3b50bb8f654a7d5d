# A fleet on your own PostgreSQL. docs/deploy.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fsd
resources: [fsd.yml]
configMapGenerator:
  - name: settings
    files: [config.yml]
images:
  - name: fsd
    newName: fsd # where you pushed the image
    newTag: latest
