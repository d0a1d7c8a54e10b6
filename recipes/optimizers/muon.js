// Muon (Jordan et al. 2024): Nesterov's momentum, made nearly orthogonal by five steps of a Newton-Schulz iteration.
const [a, b, c] = [3.4445, -4.775, 2.0315];

function orthogonalise(m) {
  if (m.rows > m.cols) return orthogonalise(m.t()).t();
  let x = m.scale(1 / (m.norm() + 1e-7));
  for (let i = 0; i < 5; i++) {
    const gram = x.dot(x.t());
    x = x.scale(a).add(gram.scale(b).add(gram.dot(gram).scale(c)).dot(x));
  }
  return x;
}

export const step = ({ layers, rate, momentum }) =>
  layers.map(({ gradient, state }) => {
    state.velocity = state.velocity?.scale(momentum).add(gradient) ?? gradient;
    const direction = orthogonalise(state.velocity.scale(momentum).add(gradient));
    return direction.scale(-rate * Math.sqrt(Math.max(1, gradient.rows / gradient.cols)));
  });
