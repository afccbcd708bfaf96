// The debug adapter's `workgroup` request, and what passes between the extension and its panel.

export type Triple = [number, number, number];

export interface Lane {
  localId: Triple;
  globalId: Triple;
  state: "active" | "inactive" | "barrier" | "finished";
  line: number | null;
  /** The expression's value, if it has one in this lane. */
  value: string | null;
  /** The same, if it is one finite number or a Boolean. */
  number: number | null;
}

export interface Workgroup {
  /** From 1. */
  dispatch: number;
  id: Triple;
  /** Workgroups in the dispatch. */
  groups: Triple;
  size: Triple;
  subgroupSize: number;
  /** An index into `lanes`, which are in order of their local index. */
  chosen: number;
  lanes: Lane[];
  /** Why the expression has no value. */
  error: string | null;
}

/** There is no workgroup while nothing is stopped. */
export interface ToPanel {
  workgroup?: Workgroup;
  expression: string;
}

export type FromPanel =
  { kind: "ready" } | { kind: "choose"; invocation: Triple } | { kind: "show"; expression: string };
