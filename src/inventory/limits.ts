import { KubekeelError, type Origin } from "../errors.ts";

/** Far above real use, yet low enough that input past them is refused quickly. docs/inventory.md states each. */
export const limits = {
  fileBytes: 32 * 1024 * 1024,
  /** Over all the ranges of an inventory. */
  namesFromRanges: 100_000,
  hostPatternLength: 1_000,
  /** Of groups, directories, collections and expressions. */
  nesting: 100,
  /** What the aliases of one YAML file stand for. A value counts one, and one more for every 100 characters. */
  aliasedValues: 1_000_000,
  integerDigits: 4_300,
  scriptSeconds: 300,
  /** Variables that wait for one another. */
  variableChain: 64,
  /** The work of rendering one variable. A step is an operation, a list item or 16 characters. */
  templateSteps: 1_000_000,
} as const;

export function tooLarge(at: Origin | undefined, what: string, limit: number): KubekeelError {
  return new KubekeelError({
    code: "inventory-too-large",
    at,
    cause: `${what} (the limit is ${limit.toLocaleString("en-US")})`,
    fix: "look for a slip that makes it this large, or split it up",
  });
}
