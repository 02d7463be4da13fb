import { existsSync } from "node:fs";
import { bash, type Command, type Context, run } from "./commands.ts";
import { namesIn } from "./files.ts";
import { gateway, type Lab, type LabHost } from "./layout.ts";

// The bridge has a namespace of its own, with no link to the machine's: nothing gets in or out.

const namespaces = "/run/netns";

function bridgeNamespace(labName: string): string {
  return `kubekeel-${labName}`;
}

function hostNamespace(lab: Lab, host: LabHost): string {
  return `${bridgeNamespace(lab.name)}.${host.name}`;
}

/** Fixed, as a real card's is, so that the neighbours' ARP entries hold across a reboot. */
function hardwareAddress(number: number): string {
  return `02:77:00:00:00:${number.toString(16).padStart(2, "0")}`;
}

export function hasNetwork(labName: string): boolean {
  return existsSync(`${namespaces}/${bridgeNamespace(labName)}`);
}

/** Put before a command to run it beside the bridge, at the gateway's address. */
export function onBridge(labName: string): Command {
  return ["nsenter", `--net=${namespaces}/${bridgeNamespace(labName)}`, "--"];
}

export function onHostNetwork(lab: Lab, host: LabHost): Command {
  return ["nsenter", `--net=${namespaces}/${hostNamespace(lab, host)}`, "--"];
}

export async function ensureBridge(lab: Lab, context: Context): Promise<void> {
  const script = `
if ! ip -n "$bridge" link show br0 &>/dev/null; then
  ip netns delete "$bridge" 2>/dev/null || true
  ip netns add "$bridge"
  ip -n "$bridge" link add br0 address ${hardwareAddress(0)} type bridge
fi
ip -n "$bridge" -batch - <<END
address replace ${gateway}/24 dev br0
link set br0 up
link set lo up
END`;
  await run("make the lab's network", bash(script), context, { bridge: bridgeNamespace(lab.name) });
}

export async function plugIn(lab: Lab, host: LabHost, context: Context): Promise<void> {
  const script = `
ip netns add "$own"
ip -n "$bridge" -batch - <<END
link add $port type veth peer name eth0 address $hardware netns $own
link set $port master br0 up
END
ip -n "$own" -batch - <<END
address add $address/24 dev eth0
link set eth0 up
link set lo up
route add default via ${gateway}
END`;
  await run(`connect ${host.name}`, bash(script), context, wiring(lab, host));
}

export async function unplug(lab: Lab, host: LabHost, context: Context): Promise<void> {
  const script = `
if ip -n "$bridge" link show "$port" &>/dev/null; then ip -n "$bridge" link delete "$port"; fi
if [[ -e ${namespaces}/$own ]]; then ip netns delete "$own"; fi`;
  await run(`disconnect ${host.name}`, bash(script), context, wiring(lab, host));
}

export async function removeNetwork(lab: Lab, context: Context): Promise<void> {
  const bridge = bridgeNamespace(lab.name);
  for (const name of await namesIn(namespaces)) {
    if (name !== bridge && !name.startsWith(`${bridge}.`)) continue;
    await run("remove the lab's network", ["ip", "netns", "delete", name], context);
  }
}

function wiring(lab: Lab, host: LabHost): Record<string, string> {
  return {
    bridge: bridgeNamespace(lab.name),
    own: hostNamespace(lab, host),
    port: host.name,
    address: host.address,
    hardware: hardwareAddress(host.number),
  };
}
