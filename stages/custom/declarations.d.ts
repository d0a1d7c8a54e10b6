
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
