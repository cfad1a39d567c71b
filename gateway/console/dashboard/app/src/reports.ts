// What the dashboard server sends. The Python classes of the same names explain the fields.

export type Period = "1h" | "24h" | "7d" | "30d";
export type Grouping = "server" | "tool" | "person";
export type State = "up" | "idle" | "starting" | "unconnected" | "failing" | "down";

export interface ServerHealth {
  name: string;
  state: State;
  transport: string;
  tools: number | null;
  latencyMs: number | null;
  problem: string | null;
  nextStep: string | null;
  connectUrl: string | null;
}

export interface Subject {
  server?: string;
  tool?: string;
  person?: string;
}

export interface Figures {
  name: string;
  subject: Subject | null;
  calls: number;
  errorRate: number;
  p50Ms: number | null;
  p95Ms: number | null;
  callsBefore: number;
  series: number[];
}

export interface Usage {
  period: Period;
  by: Grouping;
  person: string | null;
  starts: number[];
  total: Figures;
  errorSeries: number[];
  rows: Figures[];
  rowCount: number;
  searches: number | null;
}

export interface Details extends Usage {
  health: ServerHealth | null;
}

export interface Snapshot {
  view: "overview";
  summary: string;
  health: { servers: ServerHealth[]; warnings: string[] };
  usage: Usage;
  savings: { tokensSaved: number; method: string };
}

export type Cell = string | number | null;
export type ChartKind = "bar" | "line";

export interface Dataset {
  title: string;
  kind: "table" | ChartKind;
  columns: { name: string; numeric: boolean }[];
  rows: Cell[][];
  x: number;
  y: number[];
  // A result that a host has kept from an older gateway has neither of these.
  labels?: string[];
  places?: (number | null)[] | null;
}

export type Opening = Snapshot | { view: "dataset"; dataset: Dataset };
