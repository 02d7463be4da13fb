import type { Problem } from "../../errors.ts";
import type { SettingsReader } from "../reader.ts";
import { spellingsOf } from "../settings/index.ts";
import type { Setup } from "../setup.ts";

export interface Review {
  readonly ignored: readonly string[];
  readonly lacks: readonly string[];
  readonly refusals: readonly Problem[];
  readonly warnings: readonly Problem[];
}

export function review(setup: Setup, read: SettingsReader, logins: SettingsReader): Review {
  const honoured = new Set([...read.columns.keys(), ...logins.columns.keys()].flatMap(spellingsOf));
  return {
    ignored: [...setup.survey.keys()].filter((name) => !honoured.has(name)).sort(),
    lacks: [],
    refusals: [],
    warnings: [],
  };
}
