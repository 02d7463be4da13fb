import type { Command } from "commander";

/** Each is shown in the help of the command that it starts with. */
export const examples = [
  "inventory --list --resolved -i inventory/",
  "config -i inventory/ -e kube_version=1.34.3",
  "plan -i inventory/",
  "plan -i inventory/ --prune --out plan.yml",
  "apply -i inventory/ -u admin -K",
  "apply -i inventory/ plan.yml --yes",
  "apply -i inventory/ --mirror prod.tar",
  "adopt -i inventory/",
  "status -i inventory/",
  "status -i inventory/ --prometheus",
  "kubeconfig -i inventory/ --merge",
  "restart -i inventory/ --reboot --limit kube_node",
  "restore -i inventory/ --from s3://backups/prod --identity key.txt",
  "recover -i inventory/ --from cp2",
  "reset -i inventory/",
  "bundle -i inventory/",
  "bundle -i inventory/ --arch amd64 --arch arm64 --out prod.tar",
  "backup create -i inventory/ --to s3://backups/prod --recipients-file keys.txt --keep 14",
  "backup list -i inventory/ --from s3://backups/prod",
  "backup verify -i inventory/ --from s3://backups/prod --identity key.txt",
  "certs list -i inventory/",
  "certs renew -i inventory/ etcd-member",
  "certs rotate-ca -i inventory/ etcd-ca",
  "tokens list -i inventory/",
  "tokens rotate -i inventory/ encryption-key",
  "etcd defrag -i inventory/",
  "etcd ctl -i inventory/ -- member list -w table",
  "lab up --etcd-hosts 3",
  "lab down",
  "lab run ping -c 1 10.77.0.11",
  "completion bash >~/.local/share/bash-completion/completions/kubekeel",
];

const first = ["plan -i inventory/", "apply -i inventory/ -u admin -K", "kubeconfig -i inventory/ --merge"];

const exitStatus = `

Exit status:
  0  done
  1  failed or refused
  2  there are steps (plan --detailed-exitcode), or it is unhealthy (status)`;

export function addExamples(command: Command, prefix = ""): void {
  const own = prefix ? examples.filter((line) => `${line} `.startsWith(prefix)) : first;
  command.addHelpText(
    "after",
    `\nExamples:\n${own.map((line) => `  kubekeel ${line}`).join("\n")}${prefix ? "" : exitStatus}`,
  );
  for (const inner of command.commands) addExamples(inner, `${prefix}${inner.name()} `);
}
