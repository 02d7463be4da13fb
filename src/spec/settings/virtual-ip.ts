import { hostAddress } from "../addresses.ts";
import { interfaceName } from "../formats.ts";
import { orEmpty } from "../kinds.ts";
import { rows } from "./setting.ts";

export const virtualIp = rows(
  { scope: "cluster", usedBy: "all" },
  {
    kubekeel_vip: {
      kind: orEmpty(hostAddress),
      doc: "A spare address on the control plane's link, which keepalived keeps on a host whose API server is ready.",
    },
    kubekeel_vip_interface: {
      kind: orEmpty(interfaceName),
      scope: "host",
      usedBy: "control-plane",
      unset: "the one whose subnet has the address",
      doc: "The interface that takes it.",
    },
  },
);
