// The watchdog cannot interrupt a built-in function, so those that can fill memory in one call check their size first.
(() => {
  const most = 1e8;
  const check = (size) => {
    if (size > most) throw new RangeError(`${size} items would take too much memory; the limit is ${most}`);
  };
  const guard = (owner, name, size) => {
    const plain = owner[name];
    owner[name] = function (...args) {
      check(size(this, args[0]));
      return plain.apply(this, args);
    };
  };
  guard(Array.prototype, "fill", (self) => self.length);
  guard(Array.prototype, "join", (self) => self.length);
  guard(Array, "from", (_, items) => items && items.length);
  guard(String.prototype, "repeat", (self, count) => self.length * count);
  guard(String.prototype, "padStart", (_, length) => length);
  guard(String.prototype, "padEnd", (_, length) => length);
  const buffers = ["Float64", "Float32", "Int32", "Int16", "Int8", "Uint32", "Uint16", "Uint8"].map((type) => type + "Array");
  for (const name of ["ArrayBuffer", ...buffers]) {
    const plain = globalThis[name];
    const guarded = function (...args) {
      check(typeof args[0] === "number" ? args[0] : 0);
      return new plain(...args);
    };
    guarded.prototype = plain.prototype;
    globalThis[name] = Object.setPrototypeOf(guarded, plain);
  }
})();
