// SOAP (Vyas et al. 2024): Adam in the eigenbases of the running means of G·Gᵀ and Gᵀ·G, for each layer's gradient G.
// The bases are found anew every few steps, by a whole decomposition where the paper takes a step of power iteration.
const beta2 = 0.95, renewal = 10;

const blend = (mean, x, beta) => mean?.scale(beta).add(x.scale(1 - beta)) ?? x.scale(1 - beta);

export const step = ({ layers, step, rate, momentum }) =>
  layers.map(({ gradient: g, state: s }) => {
    s.left = blend(s.left, g.dot(g.t()), beta2);
    s.right = blend(s.right, g.t().dot(g), beta2);
    if (step % renewal == 1) {
      s.u = s.left.eigh().vectors;
      s.v = s.right.eigh().vectors;
    }
    const turned = s.u.t().dot(g).dot(s.v);
    s.first = blend(s.first, g, momentum);
    s.second = blend(s.second, turned.mul(turned), beta2);
    const adam = s.u.t().dot(s.first).dot(s.v).div(s.second.sqrt().add(1e-8));
    const unbiased = Math.sqrt(1 - beta2 ** step) / (1 - momentum ** step);
    return s.u.dot(adam).dot(s.v.t()).scale(-rate * unbiased);
  });
