import { KubekeelError, type Origin } from "../errors.ts";

export function syntaxError(at: Origin, cause: string, fix: string): KubekeelError {
  return new KubekeelError({ code: "inventory-syntax", at, cause, fix });
}

export function invalid(at: Origin, cause: string, fix: string): KubekeelError {
  return new KubekeelError({ code: "inventory-invalid", at, cause, fix });
}
