// Simplified natural gradient learning (Bastian, Gunther and Moon 2011, eqs. 37, 38 and 44), with momentum.
import { eye } from "ngpipe";

export const step = ({ layers, rate, damping, momentum, rows }) =>
  layers.map(({ gradient, inputs, deltas, state }) => {
    const scaled = deltas.mul(inputs.rowNorms());
    const fisher = scaled.t().dot(scaled).scale(1 / Math.max(rows - 1, 1));
    let direction = fisher.add(eye(fisher.rows).scale(damping)).solve(gradient);
    if (momentum > 0) {
      direction = state.velocity = state.velocity?.scale(momentum).add(direction) ?? direction;
    }
    return direction.scale(-rate);
  });
