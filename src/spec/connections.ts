/** Ansible's connection flags. A host's variables beat them, and they beat `ansible.cfg`. */
export interface ConnectionFlags {
  /** As `-u`: the login user. Default: what `ansible.cfg` or the user's SSH configuration says. */
  readonly user?: string;
  /** As `-b`: use sudo even where the inventory says not to. Default: sudo is used unless it says so. */
  readonly become?: boolean;
  /** The answer to `-K`. Default: sudo must not ask. */
  readonly becomePassword?: string;
  /** The answer to `-k`. Default: the login uses a key. */
  readonly password?: string;
  /** As `--private-key`. Default: the agent's keys and OpenSSH's usual files. */
  readonly privateKey?: string;
  /** As `--ssh-common-args`: split as a shell would, and never run by one. Default: none. */
  readonly sshCommonArgs?: string;
}
