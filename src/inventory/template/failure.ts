import type { Origin, ProblemCode } from "../../errors.ts";

/**
 * Why a value could not be had. As in Ansible, it travels as a value until something needs that value, and only then
 * is it thrown: so `a | default(b)` works whatever is wrong with `b`. It is no `Error`, whose stack trace costs time.
 */
export class Failure {
  readonly code: ProblemCode;
  readonly cause: string;
  readonly fix: string;
  /** Jinja's undefined, which `default` and `is defined` deal with. */
  readonly isUndefined: boolean;
  /** The variable in whose template it arose. */
  at: Origin | undefined;
  /** The tag in which it arose, as written. */
  expression: string | undefined;

  constructor(code: ProblemCode, cause: string, fix: string, isUndefined = false) {
    this.code = code;
    this.cause = cause;
    this.fix = fix;
    this.isUndefined = isUndefined;
  }
}

export function notDefined(name: string): Failure {
  return new Failure("template-undefined", `${name} is not defined`, "define it, or add `| default(…)`", true);
}

/** The cause names types, never values, which may be secret. */
export function failed(cause: string): Failure {
  return new Failure("template-failed", cause, "correct the template, or the values that it uses");
}

export function unsupported(what: string): Failure {
  return new Failure("template-unsupported", `${what} is not supported`, "write the value out, or give it with -e");
}

export function badSyntax(cause: string): Failure {
  return new Failure("template-syntax", cause, "correct the template, or mark the text !unsafe if it is none");
}

/** Turns a thrown failure back into a value. */
export function attempt<T>(compute: () => T): T | Failure {
  try {
    return compute();
  } catch (error) {
    if (error instanceof Failure) return error;
    throw error;
  }
}

/** Notes the tag in which a failure arose, unless an inner one is known. */
export function blame(failure: Failure, expression: string): Failure {
  if (!failure.at) failure.expression ??= expression;
  return failure;
}
