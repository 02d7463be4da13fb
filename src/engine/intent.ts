/** What a command asks of the planners beyond the inventory. `apply` asks nothing. */
export interface Intent {
  /** The names of the certificates to issue again, sound or not. */
  readonly renew?: ReadonlySet<string>;
  /** The names of the tokens and keys to replace. */
  readonly replace?: ReadonlySet<string>;
}
