// The rate that the input `lender` had in the same epoch, or its last one if it ended earlier.
export function learningRate({ epoch, inputs }) {
  const curve = inputs.lender.tables.curve;
  return curve[Math.min(epoch, curve.length) - 1].effective_rate;
}
