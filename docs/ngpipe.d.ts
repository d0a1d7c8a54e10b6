// The hooks of each kind, as `ngpipe schema --hooks` writes them. Use one as in
//   import type { TrainHooks } from "./ngpipe";
//   export const learningRate: TrainHooks["learningRate"] = ({ epoch }) => 1 / epoch;

/** A row of a table. A missing number is null. */
export type Row = Record<string, any>;

/** The output of another node. It is read-only. */
export interface Result {
  axes: Record<string, any>;
  settings: Record<string, any>;
  metrics: Record<string, number>;
  notes: Record<string, string>;
  tables: Record<string, readonly Row[]>;
}

/** What every hook is given. */
export interface Call<Value, Input = Result> {
  /** The stage's args. */
  args: Record<string, any>;
  /** What the stage would use without the hook. */
  value: Value;
  /** Each input: one result, or a list of them if it is gathered. */
  inputs: Record<string, Input & readonly Input[]>;
  /** The round of the loop that holds the stage, from 1, or 0 outside a loop. */
  round: number;
  /** An object to change at will, which the scripts of a loop share and which lasts from round to round. */
  memory: Record<string, any>;
}

export interface TuneShownTrial {
  /** Its number. */
  trial: number;
  /** Its value of each range. */
  settings: any;
  /** Its figure of the metric, or null if it has failed or is under way. */
  value: number | null;
  /** Whether it is under way. */
  pending: boolean;
}

export interface TuneHooks {
  /** Gives the next trial's settings, under the keys of the ranges. A key that it leaves out keeps the sampler's value. */
  propose(call: Call<Record<string, any>> & {
    /** The number of the trial to propose, from 1. */
    trial: number;
    /** The earlier trials, in order. */
    trials: ReadonlyArray<TuneShownTrial>;
  }): Record<string, any>;
}

export interface AicRival {
  /** Summed over the training rows, without the prior. */
  logLikelihood: number;
  /** The number of weights, biases included. */
  parameters: number;
  /** The number of training rows. */
  rows: number;
  /** The number of hidden units. */
  units: number;
  /** The number of input connections. */
  connections: number;
  /** 2 × parameters − 2 × logLikelihood. */
  aic: number;
  /** ln(rows) × parameters − 2 × logLikelihood. */
  bic: number;
  /** The extended BIC, which also charges for each column in use. */
  ebic: number;
  /** A short text that is the same for models with the same connections. */
  structure: string;
  /** The columns that the model uses. */
  columns: ReadonlyArray<string>;
  /** The value of the criterion in force. */
  criterion: number;
}

export interface AicHooks {
  /** Gives a model's criterion; lower is better. It is called for the current model, then for the proposed one. */
  criterion(call: Call<number> & {
    /** Summed over the training rows, without the prior. */
    logLikelihood: number;
    /** The number of weights, biases included. */
    parameters: number;
    /** The number of training rows. */
    rows: number;
    /** The number of hidden units. */
    units: number;
    /** The number of input connections. */
    connections: number;
    /** 2 × parameters − 2 × logLikelihood. */
    aic: number;
    /** ln(rows) × parameters − 2 × logLikelihood. */
    bic: number;
    /** The extended BIC, which also charges for each column in use. */
    ebic: number;
    /** A short text that is the same for models with the same connections. */
    structure: string;
    /** The columns that the model uses. */
    columns: ReadonlyArray<string>;
  }): number;
  /** Says whether to keep a proposed model whose structure is new. Its value is whether the criterion fell. */
  accept(call: Call<boolean> & {
    /** The model so far. */
    current: AicRival;
    /** The model that would replace it. */
    proposed: AicRival;
  }): boolean;
}

export interface BestCandidate {
  /** The name of the input that it comes from. */
  input: string;
  /** Its place on each axis but fold and replicate. */
  axes: any;
  /** Its stage's keys. */
  settings: any;
  /** Each metric's figure over folds and replicates, where it has one. */
  metrics: Record<string, number>;
  /** The figure by which it was ranked. */
  value: number;
  /** That metric's mean over the runs that neither failed nor missed their goal. */
  mean: number;
  /** Its standard deviation over those runs, or 0 for one run. */
  sd: number;
  /** How many runs there are. */
  runs: number;
}

export interface BestHooks {
  /** Picks the winner in place of the metric. */
  select(call: Call<BestCandidate> & {
    /** The settings that have a figure, best first. */
    candidates: ReadonlyArray<BestCandidate>;
  }): BestCandidate;
}

export interface EmHooks {
  /** Gives the temperature of an E-step, for deterministic annealing: the posterior is raised to 1/temperature. A fit can converge only at 1. */
  temperature(call: Call<number> & {
    /** The iteration, from 1: for stop the one that has ended, for temperature the one that begins. */
    iteration: number;
    /** 0 for the fit from the model's own weights, and from 1 for the restarts. */
    restart: number;
    /** That of the current weights, summed over the training rows. */
    logLikelihood: number;
    /** The log-likelihood with the prior. */
    objective: number;
  }): number;
  /** Says whether to end a fit after an iteration. Its value is whether the fit has converged. */
  stop(call: Call<boolean> & {
    /** The iteration, from 1: for stop the one that has ended, for temperature the one that begins. */
    iteration: number;
    /** 0 for the fit from the model's own weights, and from 1 for the restarts. */
    restart: number;
    /** That of the current weights, summed over the training rows. */
    logLikelihood: number;
    /** The log-likelihood with the prior. */
    objective: number;
  }): boolean;
}

/** A table: a list of rows, or an object with a list for each column. */
export type JsTable = readonly Row[] | Record<string, ArrayLike<number | string | boolean | null>>;

export interface JsDataset {
  /** The names of the input columns and of the targets. */
  features: readonly string[];
  target: readonly string[];
  train: readonly Row[];
  validation: readonly Row[];
  test: readonly Row[];
  scale: boolean;
}

export interface JsModel {
  /** The layers, each a list of units, each its input weights and then its bias. */
  weights: readonly (readonly (readonly number[])[])[];
  /** Gives a row for each row, with the targets and, for classes, `probabilities`. */
  predict(rows: JsTable): readonly Row[];
  /** The model as `ngpipe export` writes it, which `run` may parse, change and return as its model. */
  json: string;
}

/** An input has a dataset or a model if its stage gives one. Files are read as UTF-8. */
export interface JsInput extends Result {
  dataset: JsDataset;
  model: JsModel;
  files: Record<string, string>;
}

export interface JsOutput {
  metrics?: Record<string, number | boolean>;
  notes?: Record<string, string>;
  tables?: Record<string, JsTable>;
  files?: Record<string, string>;
  dataset?: JsDataset | {
    train: JsTable;
    target: string | readonly string[];
    /** Rows, or the share of train to hold out at random. */
    validation?: JsTable | number;
    test?: JsTable | number;
    /** Columns of numbers that stand for categories. Texts always do. */
    categorical?: readonly string[];
    scale?: boolean;
  };
  /** The model of an input, or one in the form that `ngpipe export` writes. */
  model?: JsModel | { format: "ngpipe model"; version: number; [key: string]: unknown };
  /** An input to pass on whole, with the rest of this object added. */
  pass?: JsInput;
}

export interface JsHooks {
  /** Returns an input, to pass it on, or an object with any of metrics, notes, tables, files, dataset, model and pass. */
  run(call: Call<undefined, JsInput>): JsOutput | JsInput;
}

export interface ScoreChange {
  /** connect, disconnect, add_unit or drop_unit. */
  move: string;
  /** The hidden unit, from 1. */
  unit: number;
  /** The feature, from 1, or 0 for a move that concerns none. */
  feature: number;
  /** The feature's name, as in dose or site=north. It is an empty text for a move that names none, such as add_unit. */
  input: string;
  /** For the link from a unit to one of several classes or targets, its name, and else an empty text. */
  output: string;
}

export interface ScoreCandidate {
  /** connect, disconnect, add_unit or drop_unit. */
  move: string;
  /** The hidden unit, from 1. */
  unit: number;
  /** The feature, from 1, or 0 for a move that concerns none. */
  feature: number;
  /** The feature's name, as in dose or site=north. It is an empty text for a move that names none, such as add_unit. */
  input: string;
  /** For the link from a unit to one of several classes or targets, its name, and else an empty text. */
  output: string;
  /** Higher is better. For refit, it is the fall in the information criterion. */
  score: number;
  /** How many hidden units the model would have. */
  units: number;
  /** How many input connections it would have. */
  connections: number;
  /** A short text that is the same for models with the same connections. */
  structure: string;
  /** The columns that the model would use, after this change and all that come with it. */
  columns: ReadonlyArray<string>;
}

export interface ScoreHooks {
  /** Says whether a change may be made, alone or as part of another. It is also asked about each connection of a unit to be added. */
  allow(call: Call<boolean> & {
    /** The change in question. */
    candidate: ScoreChange;
    /** The column that the change connects or disconnects, or an empty text if it concerns none. */
    column: string;
    /** The columns that the model used at the start of the round. */
    columns: ReadonlyArray<string>;
  }): boolean;
  /** Picks one of the candidates, or null to leave the model as it is, which ends a search. Its value is the first. A refitted candidate may hold more changes than the one that it names, so forbid with allow. */
  select(call: Call<ScoreCandidate | null> & {
    /** The scored changes, best first. */
    candidates: ReadonlyArray<ScoreCandidate>;
    /** The columns that the current model uses. */
    columns: ReadonlyArray<string>;
  }): ScoreCandidate | null;
}

/** A matrix of float64 numbers. It never changes: each method gives a new one. */
export interface Matrix {
  readonly rows: number;
  readonly cols: number;
  /** These six work element by element. A number, or a matrix of one row or one column, is repeated to fit. */
  add(other: Matrix | number): Matrix;
  sub(other: Matrix | number): Matrix;
  mul(other: Matrix | number): Matrix;
  div(other: Matrix | number): Matrix;
  max(other: Matrix | number): Matrix;
  min(other: Matrix | number): Matrix;
  scale(factor: number): Matrix;
  pow(power: number): Matrix;
  sqrt(): Matrix;
  abs(): Matrix;
  sign(): Matrix;
  exp(): Matrix;
  log(): Matrix;
  /** The matrix product. */
  dot(other: Matrix): Matrix;
  /** The transpose. */
  t(): Matrix;
  /** The x for which this.dot(x) is b. */
  solve(b: Matrix): Matrix;
  /** A symmetric matrix's eigenvalues as a column, the smallest first, and its eigenvectors as columns in that order. */
  eigh(): { values: Matrix; vectors: Matrix };
  /** A square matrix's diagonal as a column, or a single row or column as a diagonal matrix. */
  diag(): Matrix;
  /** A column with the sum of each row. */
  rowSums(): Matrix;
  /** A column with the norm of each row. */
  rowNorms(): Matrix;
  /** The root of the sum of all squares. */
  norm(): number;
  sum(): number;
  /** One element, counted from 0. */
  get(row: number, col: number): number;
  toArray(): number[][];
}

/** The identity. Import it and the next three from "ngpipe". */
export function eye(size: number): Matrix;
export function zeros(rows: number, cols?: number): Matrix;
export function ones(rows: number, cols?: number): Matrix;
export function matrix(rows: ArrayLike<ArrayLike<number>>): Matrix;

/** A layer of the network. Its matrices are computed only if they are read, which must be within the call. */
export interface Layer {
  /** A row for each unit: its input weights, then its bias. */
  readonly weights: Matrix;
  /** Laid out alike: that of the loss summed over the rows, plus their share of the prior's term. */
  readonly gradient: Matrix;
  /** What the layer took in, a row for each row, ending with the bias's 1. */
  readonly inputs: Matrix;
  /** The loss's derivatives by the units' weighted sums, a row for each row. */
  readonly deltas: Matrix;
  /** Lasts from call to call, and is checkpointed. */
  readonly state: Record<string, any>;
}

export interface TrainHooks {
  /** Gives the epoch's learning rate. lm and lbfgs have none. */
  learningRate(call: Call<number> & {
    /** The epoch, from 1: for stop the one that has ended, for the others the one that begins. */
    epoch: number;
    /** The sum of squared errors of the current weights on the clean training rows, as in the curve. */
    sse: number;
    /** Their error on the validation rows, or undefined without any. */
    validationError: number;
  }): number;
  /** Gives the epoch's damping, for sngl, lm, ekfac and script. */
  damping(call: Call<number> & {
    /** The epoch, from 1: for stop the one that has ended, for the others the one that begins. */
    epoch: number;
    /** The sum of squared errors of the current weights on the clean training rows, as in the curve. */
    sse: number;
    /** Their error on the validation rows, or undefined without any. */
    validationError: number;
  }): number;
  /** Gives the chance of each bit flip in the epoch. */
  bitErrorRate(call: Call<number> & {
    /** The epoch, from 1: for stop the one that has ended, for the others the one that begins. */
    epoch: number;
    /** The sum of squared errors of the current weights on the clean training rows, as in the curve. */
    sse: number;
    /** Their error on the validation rows, or undefined without any. */
    validationError: number;
  }): number;
  /** Says whether to end after the epoch. Its value is whether progress has stalled; epochs and stop_at end training regardless. */
  stop(call: Call<boolean> & {
    /** The epoch, from 1: for stop the one that has ended, for the others the one that begins. */
    epoch: number;
    /** The sum of squared errors of the current weights on the clean training rows, as in the curve. */
    sse: number;
    /** Their error on the validation rows, or undefined without any. */
    validationError: number;
  }): boolean;
  /** Gives each layer's change of weights for a batch, or null for none. It is the method of optimizer = "script". */
  step(call: Call<null> & {
    /** The layers, from the first hidden one to the output, on the batch's rows. */
    layers: readonly Layer[];
    /** The epoch, from 1. */
    epoch: number;
    /** The step, counted from 1 over all epochs. */
    step: number;
    /** The epoch's learning rate. */
    rate: number;
    /** The epoch's damping. */
    damping: number;
    /** The key momentum, or 0. */
    momentum: number;
    /** How many rows the batch has. */
    rows: number;
  }): ReadonlyArray<Matrix | null>;
  /** Gives more columns of the curve after an epoch, or null for none in this one. */
  measure(call: Call<null> & {
    /** The model's layers, on all the clean training rows. */
    layers: readonly Layer[];
    /** The epoch that has ended, from 1. */
    epoch: number;
  }): Record<string, number | null> | null;
}
