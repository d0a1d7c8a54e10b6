// Writes a value as JavaScript that makes it again. Unlike JSON, that keeps Infinity, a Set and a Map.
(function literal(value, path, depth = 0) {
  const refuse = (what) => { throw new TypeError(`${path} ${what}`); };
  const list = (items) => `[${Array.from(items, (item, i) => literal(item, `${path}[${i}]`, depth + 1))}]`;
  if (depth > 100) {
    path = path.slice(0, 40) + "…";
    refuse("nests more than 100 deep; does it hold itself?");
  }
  switch (typeof value) {
    case "string": return JSON.stringify(value);
    case "bigint": return `${value}n`;
    case "function": case "symbol": refuse(`is a ${typeof value}, which cannot be kept`);
  }
  if (Object.is(value, -0)) return "-0";
  if (value === null || typeof value !== "object") return String(value);
  if (Array.isArray(value)) return list(value);
  if (value instanceof Set) return `new Set(${list(value)})`;
  if (value instanceof Map) return `new Map(${list(value)})`;
  if (ArrayBuffer.isView(value) && !(value instanceof DataView)) return `new ${value[Symbol.toStringTag]}(${list(value)})`;
  if (![Object.prototype, null].includes(Object.getPrototypeOf(value))) {
    refuse("is an object of a class, which cannot be kept; use a plain object, an array, a Set or a Map");
  }
  return `{${Object.keys(value).map((key) => `[${JSON.stringify(key)}]:${literal(value[key], `${path}.${key}`, depth + 1)}`)}}`;
})
