import { port } from "../addresses.ts";
import { path } from "../formats.ts";
import { anything, boolean, document, freeMap, text } from "../kinds.ts";
import { rows } from "./setting.ts";

const credential = /token|password|secret|access-key|auth|[" ]-t[ =]/i;

export const k3s = rows(
  { scope: "host", usedBy: "nodes" },
  {
    k3s_version: { kind: text, aliases: ["k3s_release_version"], scope: "cluster", doc: "The release or channel." },
    k3s_token: {
      kind: text,
      aliases: ["k3s_control_token", "token"],
      scope: "cluster",
      secret: true,
      doc: "The token.",
    },
    api_endpoint: {
      kind: text,
      aliases: ["apiserver_endpoint", "k3s_registration_address", "k3s_control_node_address", "master_ip"],
      doc: "The address that hosts join through.",
    },
    api_port: { kind: port, aliases: ["k3s_https_port"], scope: "cluster", doc: "The API's port." },
    k3s_control_node: { kind: boolean, doc: "Marks a server, for ansible-role-k3s." },
    k3s_etcd_datastore: { kind: boolean, usedBy: "control-plane", doc: "Uses embedded etcd." },
    use_external_database: { kind: boolean, usedBy: "control-plane", doc: "Uses an outside datastore." },
    extra_server_args: { kind: document, usedBy: "control-plane", secret: credential, doc: "The servers' flags." },
    extra_agent_args: { kind: document, secret: credential, doc: "The agents' flags." },
    k3s_server: { kind: freeMap, usedBy: "control-plane", secret: credential, doc: "The servers' configuration." },
    k3s_agent: { kind: freeMap, secret: credential, doc: "The agents' configuration." },
    server_config_yaml: { kind: document, usedBy: "control-plane", secret: credential, doc: "The servers', as text." },
    agent_config_yaml: { kind: document, secret: credential, doc: "The agents', as text." },
    k3s_registries: {
      kind: anything,
      aliases: ["registries_config_yaml"],
      secret: credential,
      doc: "Registry mirrors.",
    },
    k3s_install_dir: { kind: path, doc: "Where the program is installed." },
    k3s_server_location: { kind: path, doc: "Where its data is kept." },
    systemd_dir: { kind: path, doc: "Where its units are written." },
  },
);
