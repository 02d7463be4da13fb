const mostKept = 256;

/** For a pure function that thousands of hosts call with the same few arguments. Callers must not change its results. */
export function recent<A extends readonly unknown[], R>(
  keyOf: (...args: A) => string,
  make: (...args: A) => R,
): (...args: A) => R {
  const kept = new Map<string, R>();
  return (...args) => {
    const key = keyOf(...args);
    if (kept.has(key)) return kept.get(key) as R;
    if (kept.size >= mostKept) kept.clear();
    const made = make(...args);
    kept.set(key, made);
    return made;
  };
}

export function asJson(...args: readonly unknown[]): string {
  return JSON.stringify(args);
}

/** For a function of an object that never changes, and always comes with the same further arguments. */
export function perObject<K extends object, A extends readonly unknown[], R>(
  make: (key: K, ...rest: A) => R,
): (key: K, ...rest: A) => R {
  const kept = new WeakMap<K, R>();
  return (key, ...rest) => {
    if (!kept.has(key)) kept.set(key, make(key, ...rest));
    return kept.get(key) as R;
  };
}
