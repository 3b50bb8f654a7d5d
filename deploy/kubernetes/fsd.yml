apiVersion: v1
kind: Namespace
metadata:
  name: fsd
  labels:
    # The baseline level forbids lifting AppArmor's profile, which bubblewrap needs.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: Service
metadata:
  name: fsd
spec:
  selector: { app.kubernetes.io/name: fsd }
  ports:
    - { name: webhooks, port: 80, targetPort: webhooks }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fsd
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: fsd }
  template:
    metadata:
      labels: { app.kubernetes.io/name: fsd }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostUsers: false # an unmasked /proc is allowed only in a user namespace
      terminationGracePeriodSeconds: 360 # more than --drain
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
      containers:
        - name: fsd
          image: fsd
          args: [serve, --drain, 5m, --log-format, json]
          envFrom:
            - secretRef: { name: env }
          env:
            - { name: FSD_PRIVATE_KEY_FILE, value: /etc/fsd/app.pem }
            # Named, so that no pod starts without it: each would be a bot of its own.
            - name: FSD_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: env, key: FSD_DATABASE_URL }
          ports:
            - { name: webhooks, containerPort: 8080 }
          livenessProbe:
            httpGet: { path: /healthz, port: webhooks }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: webhooks }
            timeoutSeconds: 5
          resources: # nearly all of it is for agents and tests
            requests: { cpu: "2", memory: 4Gi, ephemeral-storage: 25Gi }
            limits: { memory: 16Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            # bubblewrap needs these three: to make namespaces, to mount in them, and for a /proc of its own.
            seccompProfile: { type: Localhost, localhostProfile: fsd.json }
            appArmorProfile: { type: Unconfined }
            procMount: Unmasked
          volumeMounts:
            - { name: state, mountPath: /var/lib/fsd }
            - { name: settings, mountPath: /var/lib/fsd/config.yml, subPath: config.yml, readOnly: true }
            - { name: app-key, mountPath: /etc/fsd, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: state, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - { name: settings, configMap: { name: settings } }
        - { name: app-key, secret: { secretName: app-key, defaultMode: 288 } } # 0440
