import { etcdCtl } from "../../operations/etcd-ctl.ts";
import type { ClusterFlags } from "../flags.ts";
import { onHosts } from "../options.ts";
import type { Verb } from "../run.ts";

export const etcdCtlVerb: Verb<ClusterFlags & { readonly events?: boolean }> = (flags, terminal, args) =>
  onHosts(flags, terminal, ({ onEvent, ...options }) =>
    etcdCtl({
      ...options,
      args,
      cluster: flags.events ? "events" : "main",
      stdin: process.stdin,
      stdout: process.stdout,
      stderr: process.stderr,
      // Both outputs are etcdctl's, but for warnings.
      onEvent: (event) => event.type === "warning" && onEvent(event),
    }),
  );
