import type { TestLab } from "../test/support/lab.ts";
import { playbook, reportAgainstAnsible } from "./ansible.ts";
import { byTurns, measured, onFreshHosts, rounds } from "./measure.ts";
import { asRoot } from "./ssh.ts";

export async function benchEtcd(): Promise<void> {
  const onBlankMembers = (work: (lab: TestLab, inventory: string) => Promise<{ seconds: number }>) => () =>
    onFreshHosts({ hosts: 3 }, async (lab) => work(lab, await lab.writeInventory({ etcd: lab.hosts }, asRoot)));
  const [own, theirs] = await byTurns(
    rounds,
    onBlankMembers((lab, inventory) => measured(lab, ["apply", "-i", inventory, "--mirror", lab.mirror, "--yes"])),
    onBlankMembers((lab, inventory) => playbook(lab, "etcd.yml", inventory)),
  );
  console.log("Three members with mutual TLS, from bare hosts to healthy");
  reportAgainstAnsible(own, theirs, 10);
}
