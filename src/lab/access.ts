import { writeFile } from "node:fs/promises";
import { join as shellJoin } from "shlex";
import { bash, type Context, run } from "./commands.ts";
import { hostFile, type Lab, type LabHost, labFile, labHosts, loginUser, maxHosts } from "./layout.ts";
import { onBridge } from "./network.ts";

// The public half is written last, so a pair that has it is whole.
const ensureKey = `
if [[ ! -s $key.pub ]]; then
  mkdir -p "$(dirname "$key")"
  rm -f "$key" "$key.pub"
  ssh-keygen -q -t ed25519 -N '' -C '' -f "$key"
fi`;

/** Makes the login key, and an `ssh` that runs on the lab's network: it costs nothing per byte, as a proxy would. */
export async function grantAccess(lab: Lab, context: Context): Promise<void> {
  await run("make the login key", bash(ensureKey), context, { key: labFile(lab, "privateKey") });
  await writeFile(labFile(lab, "sshConfig"), sshConfig(lab));
  const ssh = shellJoin([...onBridge(lab.name), "ssh", "-F", labFile(lab, "sshConfig")]);
  await writeFile(labFile(lab, "ssh"), `#!/bin/sh\nexec ${ssh} "$@"\n`, { mode: 0o755 });
}

/** A host's key lies outside its disk, so a wiped host is still known. */
export async function ensureHostKey(lab: Lab, host: LabHost, context: Context): Promise<void> {
  const script = `${ensureKey}
line="$address $(cut -d' ' -f1,2 "$key.pub")"
grep -qsxF "$line" "$known_hosts" || echo "$line" >>"$known_hosts"`;
  await run(`make the key of ${host.name}`, bash(script), context, {
    key: hostFile(lab, host, "host_key"),
    address: host.address,
    known_hosts: labFile(lab, "knownHosts"),
  });
}

/** The inventory's variables that reach the hosts from the machine's own network namespace. */
export function connectionVariables(lab: Lab): Record<string, string | boolean> {
  const knownHosts = `UserKnownHostsFile="${labFile(lab, "knownHosts")}"`;
  return {
    ansible_user: loginUser,
    ansible_become: true,
    ansible_ssh_executable: labFile(lab, "ssh"),
    ansible_ssh_private_key_file: labFile(lab, "privateKey"),
    ansible_ssh_common_args: shellJoin(["-o", "StrictHostKeyChecking=yes", "-o", knownHosts]),
  };
}

/** Only for logins by name. An inventory gives addresses, and so gets nothing that it does not say itself. */
function sshConfig(lab: Lab): string {
  const addresses = labHosts(maxHosts).map((host) => `Host ${host.name}\n  HostName ${host.address}\n`);
  return `Host node*
  User ${loginUser}
  IdentityFile "${labFile(lab, "privateKey")}"
  IdentitiesOnly yes
  UserKnownHostsFile "${labFile(lab, "knownHosts")}"
  StrictHostKeyChecking yes
  KexAlgorithms curve25519-sha256
${addresses.join("")}`;
}
