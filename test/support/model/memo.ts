const result = Symbol("result");
/** A long hunt would fill the memory. */
const mostKept = 2_000;

/**
 * For the pure functions that the model calls thousands of times with the same few arguments. Objects are told apart by
 * their JSON.
 */
export function memo<A extends unknown[], R>(make: (...args: A) => R): (...args: A) => R {
  const root = new Map();
  return (...args) => {
    if (root.size > mostKept) root.clear();
    let node = root;
    for (const arg of args) {
      const key = typeof arg === "object" ? JSON.stringify(arg) : arg;
      node = node.get(key) ?? node.set(key, new Map()).get(key);
    }
    if (!node.has(result)) node.set(result, make(...args));
    return node.get(result);
  };
}
