# A cluster of etcd with mutual TLS on blank hosts, with the settings that kubekeel gives it by default.
- import_playbook: certificates.yml

- name: Run etcd
  hosts: etcd
  vars:
    folder: /etc/ssl/baseline
    release: etcd-v{{ etcd_version }}-linux-{{ 'arm64' if ansible_facts.architecture == 'aarch64' else 'amd64' }}
    archive: "{{ mirror }}/github.com/etcd-io/etcd/releases/download/v{{ etcd_version }}/{{ release }}.tar.gz"
  tasks:
    - name: Ask which etcd is installed
      ansible.builtin.command: /usr/local/bin/etcd --version
      register: installed
      changed_when: false
      failed_when: false

    - name: Install etcd
      when: etcd_version not in installed.stdout
      block:
        - name: Send the release
          ansible.builtin.copy:
            src: "{{ archive }}"
            dest: /var/tmp/etcd.tar.gz
            mode: "0644"
        - name: Unpack it
          ansible.builtin.unarchive:
            src: /var/tmp/etcd.tar.gz
            remote_src: true
            dest: /usr/local/bin
            extra_opts: [--strip-components=1]

    - name: Make the data directory
      ansible.builtin.file: { path: /var/lib/etcd, state: directory, mode: "0700" }

    - name: Write the settings
      ansible.builtin.template: { src: etcd.env.j2, dest: /etc/etcd.env, mode: "0600" }

    - name: Write the unit
      ansible.builtin.copy:
        dest: /etc/systemd/system/etcd.service
        mode: "0644"
        content: |
          [Service]
          Type=notify
          EnvironmentFile=/etc/etcd.env
          ExecStart=/usr/local/bin/etcd
          Restart=always
          [Install]
          WantedBy=multi-user.target

    - name: Start it
      ansible.builtin.systemd_service: { name: etcd, state: started, enabled: true, daemon_reload: true }

    - name: Wait until it is healthy
      ansible.builtin.shell: set -a; . /etc/etcd.env; /usr/local/bin/etcdctl endpoint health
      register: health
      until: health.rc == 0
      retries: 30
      delay: 1
      changed_when: false
