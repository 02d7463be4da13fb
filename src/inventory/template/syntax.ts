import type { Scalar } from "../data.ts";
import type { Arithmetic, Comparison } from "./operators.ts";

export interface ArgumentList {
  readonly positional: readonly Expression[];
  readonly keywords: ReadonlyMap<string, Expression>;
  /** `*list`. */
  readonly spread?: Expression;
  /** `**mapping`. */
  readonly keywordSpread?: Expression;
}

export type Expression =
  | { readonly kind: "literal"; readonly value: Scalar }
  | { readonly kind: "name"; readonly name: string }
  | { readonly kind: "list" | "tuple"; readonly items: readonly Expression[] }
  | { readonly kind: "dict"; readonly pairs: readonly (readonly [Expression, Expression])[] }
  | { readonly kind: "attribute"; readonly target: Expression; readonly name: string }
  | { readonly kind: "item"; readonly target: Expression; readonly key: Expression }
  | { readonly kind: "slice"; readonly target: Expression; readonly bounds: readonly (Expression | undefined)[] }
  | { readonly kind: "call"; readonly target: Expression; readonly args: ArgumentList }
  | {
      readonly kind: "filter" | "test";
      readonly target: Expression;
      readonly name: string;
      readonly args: ArgumentList;
    }
  | { readonly kind: "not" | "negative" | "positive"; readonly operand: Expression }
  | {
      readonly kind: "binary";
      readonly operator: Arithmetic | "~" | "and" | "or";
      readonly left: Expression;
      readonly right: Expression;
    }
  | {
      readonly kind: "compare";
      readonly first: Expression;
      readonly rest: readonly (readonly [Comparison, Expression])[];
    }
  | {
      readonly kind: "choice";
      readonly condition: Expression;
      readonly chosen: Expression;
      readonly otherwise?: Expression;
    }
  /** The output of statements, as in `{% set name %}…{% endset %}`. */
  | { readonly kind: "block"; readonly body: Template };

/** A name, or several that unpack a list. */
export type Target = string | readonly Target[];

export interface Loop {
  readonly kind: "for";
  readonly target: Target;
  readonly items: Expression;
  readonly condition?: Expression;
  readonly body: Template;
  readonly otherwise: Template;
}

export interface Macro {
  readonly kind: "macro";
  readonly name: string;
  readonly parameters: ReadonlyMap<string, Expression | undefined>;
  readonly body: Template;
}

export type Action =
  | { readonly kind: "text"; readonly text: string }
  | { readonly kind: "output"; readonly value: Expression }
  | { readonly kind: "if"; readonly condition: Expression; readonly body: Template; readonly otherwise: Template }
  | { readonly kind: "set"; readonly target: Target; readonly attribute?: string; readonly value: Expression }
  | { readonly kind: "with"; readonly bindings: readonly (readonly [Target, Expression])[]; readonly body: Template }
  | Loop
  | Macro;

/** `source` is the tag as written, for messages. */
export type Statement = Action & { readonly source: string };

export type Template = readonly Statement[];
