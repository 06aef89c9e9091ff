# One job in a pod, with no capability. See crewrt-deploy(7).
#
# Copy seccomp.json to /var/lib/kubelet/seccomp/crewrt.json on each node. The user 1000 must own the
# volume, which may be of any kind. Put a secret in a variable, or deny the folder that it is in.
apiVersion: v1
kind: Pod
metadata:
  name: crewrt
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  containers:
    - name: job
      image: IMAGE
      workingDir: /srv/crew/repos/api
      command: [crewrt, run, -o, process.proc=host, --data-root, /srv/crew, --, bun, install]
      securityContext:
        runAsUser: 1000
        runAsGroup: 1000
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: Localhost, localhostProfile: crewrt.json}
        appArmorProfile: {type: Unconfined}
      volumeMounts:
        - {name: crew, mountPath: /srv/crew}
  volumes:
    - name: crew
      hostPath: {path: /srv/crew, type: Directory}
