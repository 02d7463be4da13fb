import { KubekeelError } from "../../errors.ts";

/** The names that were asked for, or all there are. `what` completes "this cluster has no ...". */
export function chooseNames<Name extends string>(
  asked: readonly string[] | undefined,
  known: readonly Name[],
  what: string,
): ReadonlySet<Name> {
  // A name is never echoed: it may be a token that was pasted in its place.
  const unknown = asked?.findIndex((name) => !known.includes(name as Name)) ?? -1;
  if (unknown < 0) return new Set(asked?.length ? known.filter((name) => asked.includes(name)) : known);
  throw new KubekeelError({
    code: "usage",
    cause: `${asked?.length === 1 ? "that name" : `name ${unknown + 1}`} is of no ${what} in this cluster`,
    fix: known.length > 0 ? `choose among ${[...new Set(known)].join(", ")}` : "give no name: there is none",
  });
}
