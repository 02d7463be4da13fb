import fc from "fast-check";

export const step = (id, more = {}) => ({ id, host: id.split(":")[1], summary: id, actions: [], ...more });

/** Steps in an order in which they can run. */
export const graphs = fc
  .array(fc.tuple(fc.constantFrom("a", "b", "c", "d"), fc.array(fc.nat(11), { maxLength: 3 })), { maxLength: 12 })
  .map((rows) => {
    const ids = rows.map(([host], index) => `s${index}:${host}`);
    return rows.map(([, waits], index) =>
      step(ids[index], { after: waits.filter((n) => n < index).map((n) => ids[n]) }),
    );
  });
