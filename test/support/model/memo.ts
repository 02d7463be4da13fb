/** For the pure functions that the model calls thousands of times with the same few arguments. */
export function memo<A extends unknown[], R>(make: (...args: A) => R): (...args: A) => R {
  const made = new Map<string, R>();
  return (...args) => {
    const key = args.length === 1 && typeof args[0] === "string" ? args[0] : JSON.stringify(args);
    if (!made.has(key)) made.set(key, make(...args));
    return made.get(key) as R;
  };
}
