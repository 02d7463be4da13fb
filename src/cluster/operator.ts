import { hostname, userInfo } from "node:os";

/** Who runs kubekeel, as the lock and the history name them. */
export function operator(): { readonly user: string; readonly machine: string } {
  try {
    return { user: userInfo().username, machine: hostname() };
  } catch {
    // A container's user often has no name.
    return { user: `user ${process.getuid?.()}`, machine: hostname() };
  }
}
