# etcd's certificates, in the usual way: the first member issues what is lacking, and Ansible carries it to the hosts.
- name: Give every host its certificates
  hosts: etcd:etcd_clients
  gather_subset: [min]
  vars:
    folder: /etc/ssl/baseline
    issuer: "{{ groups.etcd[0] }}"
    own: "{{ (['member', 'admin'] if 'etcd' in group_names else ['node']) | map('regex_replace', '$', '-' ~ inventory_hostname) | list }}"
  tasks:
    - name: Make the folder
      ansible.builtin.file: { path: "{{ folder }}", state: directory, mode: "0755" }

    - name: Check that each certificate is the CA's, and good for another month
      ansible.builtin.shell:
        cmd: openssl verify -CAfile ca.pem {{ item }}.pem && openssl x509 -in {{ item }}.pem -noout -checkend 2592000
        chdir: "{{ folder }}"
      loop: "{{ own }}"
      register: checks
      changed_when: false
      failed_when: false

    - name: Note which are due
      ansible.builtin.set_fact:
        due: "{{ own if renew | default(false) | bool else checks.results | rejectattr('rc', 'eq', 0) | map(attribute='item') | list }}"

    - name: Issue them
      ansible.builtin.shell:
        cmd: "{{ lookup('template', 'issue.sh.j2') }}"
        chdir: "{{ folder }}"
      delegate_to: "{{ issuer }}"
      run_once: true

    - name: Read them
      ansible.builtin.slurp: { src: "{{ folder }}/{{ item }}" }
      loop: "{{ ['ca.pem'] + due | product(['.pem', '-key.pem']) | map('join') | list if due else [] }}"
      delegate_to: "{{ issuer }}"
      throttle: 8 # They share one connection to the issuer, whose sshd allows ten sessions on it.
      register: issued
      no_log: true

    - name: Deliver them
      ansible.builtin.copy:
        content: "{{ item.content | b64decode }}"
        dest: "{{ item.source }}"
        mode: "{{ '0600' if item.source.endswith('-key.pem') else '0644' }}"
      loop: "{{ issued.results }}"
      no_log: true
