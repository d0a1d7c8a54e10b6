// A deep copy, in which what was shared or circular stays so.
(function structuredClone(root) {
  const copies = new Map();

  const emptyCopy = (value) => {
    if (Array.isArray(value)) return new Array(value.length);
    if (value instanceof Map) return new Map();
    if (value instanceof Set) return new Set();
    if (value instanceof Date) return new Date(value.getTime());
    if (value instanceof RegExp) return new RegExp(value.source, value.flags);
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (ArrayBuffer.isView(value)) return new value.constructor(copy(value.buffer), value.byteOffset, value.length ?? value.byteLength);
    if (value instanceof Error) return new (globalThis[value.name] ?? Error)(value.message);
    if ([Number, String, Boolean].some((type) => value instanceof type)) return Object(value.valueOf());
    return {};
  };

  const copy = (value) => {
    if (typeof value === "function" || typeof value === "symbol") {
      throw Object.assign(new Error(`a ${typeof value} could not be cloned`), { name: "DataCloneError" });
    }
    if (typeof value !== "object" || value === null) return value;
    if (!copies.has(value)) copies.set(value, emptyCopy(value));
    return copies.get(value);
  };

  const result = copy(root);
  // The loop also comes to what it adds, so a deep value needs no deep calls.
  for (const [from, to] of copies) {
    if (to instanceof Map) from.forEach((item, key) => to.set(copy(key), copy(item)));
    else if (to instanceof Set) from.forEach((item) => to.add(copy(item)));
    else if (Array.isArray(to) || Object.getPrototypeOf(to) === Object.prototype) {
      for (const key of Object.keys(from)) {
        const value = copy(from[key]);
        if (key === "__proto__") Object.defineProperty(to, key, { value, writable: true, enumerable: true, configurable: true });
        else to[key] = value;
      }
    }
  }
  return result;
});
