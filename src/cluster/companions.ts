import { compareReleases, minorOf } from "../artifacts/upgrade-paths.ts";
import { chooseVersions, settingOf, type Versions } from "../artifacts/versions.ts";
import { componentVersion } from "../kubernetes/programs.ts";
import type { Observation } from "./observe.ts";

/** No version moves unless the inventory says so. An upgrade to a new minor release names those that fall behind. */
export function noteCompanions({ spec: { versions, remembered }, kubernetes }: Observation): readonly string[] {
  const running = kubernetes?.review.nodes.flatMap((node) => componentVersion(node, "kube-apiserver") ?? []) ?? [];
  if (!running.some((version) => minorOf(version) < minorOf(versions.kubernetes))) return [];
  const fitting = chooseVersions({ kubernetes: versions.kubernetes });
  const behind = (Object.keys(settingOf) as (keyof Versions)[])
    .filter((name) => !remembered.owned.includes(settingOf[name]) && compareReleases(versions[name], fitting[name]) < 0)
    .map((name) => `${settingOf[name]} ${versions[name]} (a new cluster would get ${fitting[name]})`);
  return behind.length > 0 ? [`These stay until the inventory sets them: ${behind.join("; ")}.`] : [];
}
