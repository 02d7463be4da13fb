ansible_user: admin
ansible_become: true

kube_version: 1.34.11
kube_network_plugin: calico
kube_encrypt_secret_data: true

# A spare address in the subnet of the control-plane hosts.
kubekeel_vip: 192.0.2.200

# A folder that every member has mounted.
kubekeel_backup_to: /mnt/backups
kubekeel_backup_interval: 24h
