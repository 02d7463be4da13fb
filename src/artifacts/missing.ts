import { KubekeelError } from "../errors.ts";

/** The source answered, and has no such file. */
export class MissingError extends KubekeelError {}

export function unlessMissing<T>(fetching: Promise<T>): Promise<T | undefined> {
  return fetching.catch((error: unknown) => (error instanceof MissingError ? undefined : Promise.reject(error)));
}
