/** Every code that kubekeel reports, with its meaning. Codes are stable: programs may switch on them. */
export const problemCodes = {
  usage: "The command line or the options of a call are wrong.",
  cancelled: "The run was stopped by Ctrl-C or its abort signal.",
  declined: "The plan was not confirmed.",
  internal: "A fault in kubekeel itself.",

  "inventory-not-found": "An inventory source is missing, unreadable or holds no hosts.",
  "inventory-syntax": "An inventory or variables file cannot be parsed.",
  "inventory-encoding": "A file is not UTF-8 text.",
  "inventory-invalid": "The inventory parses, but its groups or hosts make no sense.",
  "inventory-too-large": "The input is past one of the stated limits.",
  "inventory-script-failed": "An inventory script or `ansible-inventory` failed.",
  "inventory-plugin": "A plugin inventory needs `ansible-inventory`, which is not installed.",
  "vault-password": "No vault password was given, or none fits.",
  "vault-invalid": "Vaulted text is damaged.",
  "template-syntax": "A template cannot be parsed.",
  "template-unsupported": "A template uses a filter, test, lookup or statement that kubekeel lacks.",
  "template-undefined": "A template needs a variable that is not defined.",
  "template-needs-facts": "A template needs facts that only the host can tell.",
  "template-needs-password": "A `password` lookup names a file that does not exist.",
  "template-cycle": "Variables refer to each other.",
  "template-failed": "A template cannot be evaluated with the values it has.",

  "dialect-unknown": "The inventory's groups do not say which hosts have which role.",
  "topology-invalid": "The roles do not add up to a cluster.",
  "topology-fragile": "The cluster works, but tolerates fewer failures than its size suggests.",
  "setting-invalid": "A setting has a wrong type or value.",
  "setting-conflict": "A setting of the whole cluster differs between hosts, or contradicts another.",
  "setting-unsupported": "A setting that changes the cluster's shape or security is not honoured.",
  "setting-ignored": "A setting is not honoured.",
  "setting-misspelt": "A variable's name is close to that of a known setting.",
  "subnets-overlap": "The pod, service and host addresses overlap.",
  "version-unsupported": "A version is outside the supported table, or does not fit the others.",
  "version-unsafe": "A version is known to lose data.",

  "ssh-missing": "OpenSSH's client is not installed on this machine.",
  "too-many-hosts": "This machine's limit of open files has no room for a connection to each host.",
  "host-unreachable": "No SSH connection could be made.",
  "host-key-rejected": "The host's SSH key is unknown or has changed.",
  "login-failed": "The host refused the SSH login.",
  "sudo-failed": "The login user cannot become root.",
  "connection-lost": "The SSH connection ended during the run.",
  "command-failed": "A command on a host failed.",
  "disk-full": "A disk has too little free space.",
  "timed-out": "A condition did not come true in time.",
  "no-progress": "A stage of a command has run, and the hosts still call for it.",
  locked: "Another run holds the hosts.",

  "host-unsupported": "The host's system, architecture or tools are not supported.",
  "host-too-small": "The host has too few processors or too little memory.",
  "host-duplicate": "Two hosts share a name, a machine ID or an address.",
  "host-occupied": "The host runs something that is in the way.",
  "address-not-local": "The host does not have the address that the inventory gives it.",
  "clock-skew": "A clock is too far off.",
  "port-in-use": "Another program listens on a port that the cluster needs.",
  "peer-unreachable": "One host cannot reach another.",
  "firewall-active": "A firewall may block the cluster's ports.",
  "selinux-enforcing": "SELinux is enforcing.",
  "swap-enabled": "Swap is on.",

  "download-failed": "A file could not be downloaded, or the mirror lacks it.",
  "checksum-mismatch": "A file does not match its published checksum.",
  "artifact-invalid": "A download is not what its name promises.",
  "bundle-damaged": "A bundle is cut short or altered, or the file is no bundle.",
  "bundle-incomplete": "A bundle lacks something that the hosts need.",
  "bundle-too-new": "A newer kubekeel wrote the bundle.",

  "record-unreadable": "A host's record is damaged, or from a newer kubekeel.",
  "no-cluster": "The hosts hold no cluster.",
  "foreign-cluster": "The hosts hold a cluster that kubekeel did not build.",
  "layout-unknown": "Another tool has set a host up in a way that kubekeel does not understand.",
  "adoption-refused": "kubekeel can read a cluster that another tool built, and cannot take it over as it is.",
  "inventory-differs": "A cluster that another tool built runs otherwise than its inventory says.",
  "rival-clusters": "The hosts belong to more than one cluster.",
  "change-unsupported": "The inventory asks for a change that kubekeel cannot make to a live cluster.",
  "wrong-cluster": "The inventory describes another cluster than the one on its hosts.",
  "upgrade-refused": "The version cannot be reached in one step from the one that runs.",
  "upgrade-postponed": "An add-on stays at its old release until every node can get the new one.",
  "left-inventory": "The cluster has a node or member that the inventory lacks.",
  "removes-majority": "The inventory leaves out most of etcd's members, or most nodes, at once.",
  "limit-too-narrow": "A step on a host within `--limit` needs one on a host outside it.",
  "secret-lost": "A certificate authority or key that the cluster depends on is on no host.",
  "secret-conflict": "Hosts, or hosts and inventory, disagree on a key or token.",
  "secret-exposed": "A host that leaves the cluster has held a secret that still works.",
  "certificate-outgoing": "A certificate that only you can replace depends on a CA that is to be dropped.",
  "certificate-expiring": "A certificate has expired, or soon will.",
  "etcd-data-lost": "etcd's data is gone from hosts that once held it.",
  "etcd-degraded": "An etcd member is down or behind, so no other may be disturbed.",
  "quorum-lost": "Too few of etcd's members are left to elect a leader.",
  "etcd-full": "etcd's database has reached its quota, and takes no writes.",
  "etcd-unprotected": "etcd serves any client that reaches it.",
  "etcd-inconsistent": "etcd's members hold different data.",
  "etcd-request-failed": "etcd refused a request, or did not answer.",
  "snapshot-failed": "The snapshot before a disruptive step could not be taken or verified.",
  "backup-damaged": "A backup is cut short or altered, or the file is no backup.",
  "backup-too-new": "A newer kubekeel wrote the backup.",
  "backup-foreign": "The backup is of another cluster.",
  "backup-key": "An age key is missing, malformed, or not one that the backup is encrypted for.",
  "backup-unverified": "A backup is whole, but there is no host to try restoring it on.",
  "service-failed": "A service did not start.",
  "control-plane-degraded": "An API server is down, so no other may be disturbed.",
  "virtual-ip-failed": "No host holds the API's virtual IP, or several do.",
  "api-request-failed": "The Kubernetes API refused a request, or did not answer.",
  "node-not-ready": "A node is missing or not Ready.",
  "plan-stale": "The hosts or the inventory have changed since a saved plan was made.",
  "apply-pending": "The hosts differ from the inventory, and the command needs them to agree.",
  "unfinished-command": "A `restore`, `recover` or rotation of k3s's is unfinished, and must be run again.",
  "recovery-refused": "The cluster has its quorum, or can get it back without giving up any write.",
  "reboot-refused": "Rebooting the host would end the run itself.",
  "drain-stuck": "A pod could not be evicted in time.",

  "s3-credentials": "There are no credentials for S3, or the server does not accept them.",
  "s3-failed": "The S3 server refused a request, or did not answer.",
  "backup-missing": "No backup of the cluster is known, or a backup cannot hold all its data.",
  "backup-overdue": "The timer has stored no backup for twice its interval.",
  "kubeconfig-conflict": "The kubeconfig file has an entry of the same name for another cluster.",
  "file-unusable": "A file on this machine cannot be read, parsed or written.",

  "lab-unavailable": "This machine cannot run a lab.",
  "lab-failed": "A lab could not be built, started or removed.",
} as const;

export type ProblemCode = keyof typeof problemCodes;

/** A place in a file. For text that is in no file, such as `-e`, `file` names the source instead. */
export interface Origin {
  readonly file: string;
  readonly line?: number;
}

/** A refusal, failure or warning. `cause` and `fix` are lower-case phrases with no full stop, and hold no secret. */
export interface Problem {
  readonly code: ProblemCode;
  readonly host?: string;
  readonly at?: Origin;
  readonly cause: string;
  readonly fix: string;
  /** Evidence, such as a service's last journal lines. */
  readonly details?: readonly string[];
}

/** The only error that the library throws on purpose. It carries every problem found, not just the first. */
export class KubekeelError extends Error {
  override readonly name = "KubekeelError";
  /** The code of the first problem. */
  readonly code: ProblemCode;
  readonly problems: readonly [Problem, ...Problem[]];

  constructor(first: Problem, ...others: readonly Problem[]) {
    super([first, ...others].map(describeProblem).join("\n"));
    this.code = first.code;
    this.problems = [first, ...others];
  }
}

export function describeProblem({ host, at, cause }: Problem): string {
  return [host, at && describeOrigin(at), cause].filter(Boolean).join(": ");
}

export function describeOrigin({ file, line }: Origin): string {
  return line === undefined ? file : `${file}:${line}`;
}

/** Throws all the problems as one error, if there are any. */
export function refuseIfAny(problems: readonly Problem[]): void {
  const [first, ...others] = problems;
  if (first) throw new KubekeelError(first, ...others);
}

/** The problems behind anything that was thrown. What is not a `KubekeelError` is a fault of kubekeel's own. */
export function problemsOf(error: unknown, host?: string): readonly [Problem, ...Problem[]] {
  if (error instanceof KubekeelError) return error.problems;
  if (error instanceof Error && error.name === "AbortError") {
    return [{ code: "cancelled", cause: "the run was stopped", fix: "run the same command again to finish" }];
  }
  const cause = error instanceof Error ? error.message : String(error);
  return [{ code: "internal", host, cause, fix: "this is a fault in kubekeel: please report it" }];
}

export function listHosts(hosts: readonly string[]): string {
  return hosts.length > 5 ? `${hosts.slice(0, 4).join(", ")} and ${hosts.length - 4} more` : hosts.join(", ");
}

const spanUnits = [
  ["days", 86_400],
  ["h", 3600],
  ["min", 60],
] as const;

/** Rounded down, in the largest unit that it has two of. */
export function describeSpan(seconds: number): string {
  const [unit, length] = spanUnits.find(([, one]) => seconds >= 2 * one) ?? ["s", 1];
  return `${Math.max(0, Math.floor(seconds / length))} ${unit}`;
}
