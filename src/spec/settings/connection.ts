import { port } from "../addresses.ts";
import { shellWords } from "../formats.ts";
import { boolean, integer, kind, matching, oneOf, orEmpty, text } from "../kinds.ts";
import { rows } from "./setting.ts";

// Neither may start with a dash, which `ssh` would take for an option.
const sshAddress = matching("a host name or an address", /^[\w:[][\w.:%[\]-]*$/);
export const userName = matching("a user's name", /^[^-\s\p{Cc}][^\s\p{Cc}]*$/u);

const password = orEmpty(
  kind("one line of text", (value) => {
    if (typeof value !== "string" && typeof value !== "number") return undefined;
    // A value that was vaulted with `echo` ends in a newline that is no part of it.
    const line = String(value).replace(/\r?\n$/, "");
    return /[\0\r\n]/.test(line) ? undefined : line;
  }),
);

/** As in Ansible, and unlike other settings, the last name that is set counts. */
export const connection = rows(
  { scope: "host", usedBy: "all" },
  {
    ansible_connection: {
      kind: oneOf(
        ["ssh", "smart", "paramiko", "paramiko_ssh", "local", "ansible.builtin.ssh", "ansible.builtin.local"],
        "any other",
      ),
      doc: "`local` means this machine, with no SSH. The others mean OpenSSH.",
    },
    ansible_host: { kind: sshAddress, aliases: ["ansible_ssh_host"], unset: "the host's name", doc: "What SSH dials." },
    ansible_port: { kind: port, aliases: ["ansible_ssh_port"], doc: "The SSH port." },
    ansible_user: { kind: orEmpty(userName), aliases: ["ansible_ssh_user"], unset: "`-u`", doc: "The login user." },
    ansible_password: {
      kind: password,
      aliases: ["ansible_ssh_pass", "ansible_ssh_password"],
      secret: true,
      unset: "`-k`",
      doc: "The login password.",
    },
    ansible_private_key_file: {
      kind: orEmpty(text),
      aliases: ["ansible_ssh_private_key_file"],
      unset: "`--private-key`",
      doc: "The login key. `~` is the home directory.",
    },
    ansible_become: { kind: boolean, unset: "true", doc: "Whether sudo may be used. `-b` beats `false`." },
    ansible_become_password: {
      kind: password,
      aliases: ["ansible_become_pass", "ansible_sudo_pass"],
      secret: true,
      unset: "`-K`",
      doc: "The password for sudo.",
    },
    ansible_become_method: { kind: text, doc: "Only `sudo`." },
    ansible_become_user: { kind: text, aliases: ["ansible_sudo_user"], doc: "Only `root`." },
    ansible_ssh_args: { kind: shellWords, doc: "Arguments to `ssh`, before all others." },
    ansible_ssh_common_args: { kind: shellWords, unset: "`--ssh-common-args`", doc: "More arguments to `ssh`." },
    ansible_ssh_extra_args: { kind: shellWords, doc: "Arguments to `ssh`, after all others." },
    ansible_ssh_executable: { kind: text, unset: "`ssh`", doc: "The SSH client." },
    ansible_host_key_checking: {
      kind: boolean,
      aliases: ["ansible_ssh_host_key_checking"],
      unset: "true",
      doc: "`false` accepts unknown host keys.",
    },
    ansible_timeout: { kind: integer(1), aliases: ["ansible_ssh_timeout"], doc: "Seconds to wait for a connection." },
  },
);
