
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
