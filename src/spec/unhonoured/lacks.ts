import type { Value } from "../../inventory/types.ts";
import { anything, toBoolean } from "../kinds.ts";
import { readOnHosts } from "../readings.ts";
import type { Setup } from "../setup.ts";
import { addons, addonsOnByDefault } from "./defaults.ts";
import { k3sAddons } from "./k3s.ts";

/** What the dialect's own tool would have set up for this inventory, and kubekeel does not. */
export function lacksOf(setup: Setup): string[] {
  const { layout, survey, variablesOf, routeReflectors } = setup;
  if (layout.distribution === "k3s") {
    return Object.entries(k3sAddons).flatMap(([variable, addon]) => (survey.has(variable) ? [addon] : []));
  }
  if (layout.dialect !== "kubespray" || layout.distribution !== "kubernetes") return [];

  const valuesOf = (variable: string, fallback: Value): Value[] => {
    const readings = readOnHosts([variable], { kind: anything }, survey.get(variable) ?? [], variablesOf);
    return readings.size > 0 ? [...readings.values()].map(({ value }) => value as Value) : [fallback];
  };
  const wanted = Object.entries(addons).filter(([variable]) =>
    valuesOf(variable, addonsOnByDefault.has(variable)).some(toBoolean),
  );
  const resolvesOnHosts = valuesOf("resolvconf_mode", "host_resolvconf").includes("host_resolvconf");
  return [
    ...wanted.map(([, addon]) => addon),
    ...(resolvesOnHosts ? ["the cluster's DNS in the hosts' own resolvers"] : []),
    ...(routeReflectors.length > 0 ? ["Calico's route reflectors"] : []),
    "CoreDNS at the service subnet's third address (it gets the tenth, as with kubeadm)",
  ];
}
