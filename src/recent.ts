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

/** For a pure function of one object that never changes. */
export function perObject<K extends object, R>(make: (key: K) => R): (key: K) => R {
  const kept = new WeakMap<K, R>();
  return (key) => {
    if (!kept.has(key)) kept.set(key, make(key));
    return kept.get(key) as R;
  };
}
