k3s_cluster:
  children:
    server:
      hosts:
        server[1:3].example.com:
    agent:
      hosts:
        agent[1:2].example.com:
  vars:
    k3s_version: v1.34.3+k3s1
    # The nodes get k3s's images from kubekeel, and need no registry.
    k3s_airgap: true
