import { parse } from "yaml";
import type { Reader } from "../engine/recognition.ts";
import { flagsOf, type Process } from "../host/processes.ts";
import type { Strings } from "../spec/cluster.ts";

/** A running etcd's settings, by the names of its flags. Undefined if its configuration file cannot be read. */
export function runningSettings(reader: Reader, { args, environment, onHost }: Process): Strings | undefined {
  const variables = Object.entries(environment)
    .filter(([, value]) => value !== "")
    .map(([name, value]) => [name.replace("ETCD_", "").toLowerCase().replaceAll("_", "-"), value]);
  const given: Strings = { ...Object.fromEntries(variables), ...flagsOf(args) };
  // With a file, etcd heeds nothing else.
  const settings = given["config-file"] ? inFile(reader.text(onHost(given["config-file"]))) : given;
  // The names that these had before etcd 3.4.
  const renamed = Object.entries(settings ?? {}).flatMap(([name, value]) =>
    /^(peer-)?ca-file$/.test(name) ? [[name.replace("ca-", "trusted-ca-"), value]] : [],
  );
  return settings && { ...Object.fromEntries(renamed), ...settings };
}

function inFile(text: string | undefined): Strings | undefined {
  try {
    const { "client-transport-security": client, "peer-transport-security": peer, ...rest } = parse(text ?? "");
    const ofPeers = Object.entries(peer ?? {}).map(([name, value]) => [`peer-${name}`, value]);
    const all = Object.entries({ ...rest, ...client, ...Object.fromEntries(ofPeers) });
    return Object.fromEntries(all.flatMap(([name, value]) => (value === null ? [] : [[name, String(value)]])));
  } catch {
    return undefined;
  }
}
