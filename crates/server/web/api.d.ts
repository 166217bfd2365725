// The parts of the server's answers that the page reads. `/openapi.json` describes them in full.

/** A number that JavaScript would round is a `RawJSON`. */
export type Json = null | boolean | number | string | RawJSON | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

export interface Problem {
  message: string;
  code: string;
  field: string | null;
}

export interface Paged<Item, Cursor> {
  results: Item[];
  next: Cursor | null;
}

export interface About {
  sources: string[];
  engine_commands: string[];
  archive: string;
  forks: string[];
  schedules: string[];
  job_types: JobType[];
}

export interface JobType {
  name: string;
  columns: string[];
  main_fields: string[];
  main_columns: string[];
  is_test: boolean;
}

export interface Schema {
  type?: string | string[];
  const?: string;
  enum?: string[];
  description?: string;
  examples?: (string | number)[];
  pattern?: string;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
}

export interface OpenApi {
  paths: Record<string, { post: { requestBody: { content: Record<string, { schema: Schema }> } } }>;
}

export interface Info {
  chain: { name: string | null; rules: { chain_id: number } } | null;
  blocks: number;
  transactions: number;
  gas: number;
  ranges: { first: number; last: number }[];
  forks: { fork: string; first_block: number; last_block: number; blocks: number; transactions: number }[];
  verification: Record<string, number>;
  bytes: { total: number };
}

export interface Position {
  block: number;
  index: number;
}

export interface Entry extends Position {
  hash: string;
  kind: string;
  from: string;
  to: string | null;
  value: string;
  status: string;
  gas_used: number;
}

export interface Block {
  number: number;
  hash: string;
  parent_hash: string;
  fork: string;
  timestamp: number;
  coinbase: string;
  gas_used: number;
  gas_limit: number;
  verification: string;
  system: { kind: string }[];
  transactions: Entry[];
  previous: number | null;
  next: number | null;
}

export interface Job {
  id: number;
  type: string;
  summary: string | null;
  status: "enqueued" | "processing" | "succeeded" | "failed" | "canceled";
  verdict: "pass" | "fail" | null;
  check: string | null;
  error: Problem | null;
  progress: {
    fraction: number | null;
    transactions: number;
    gas: number;
    findings: number;
    height: number | null;
    transactions_per_second: number | null;
    seconds_left: number | null;
  };
  rows: { stored: number; dropped: number };
  enqueued_at: string;
  started_at: string | null;
  finished_at: string | null;
  duration_seconds: number | null;
}

export interface JobRequest {
  request: JsonObject | null;
}

export interface RowPage extends Paged<JsonObject, number> {
  total: number;
  dropped: number;
}

export interface TransactionRow {
  row: JsonObject;
  left_out: string[];
  what_if: JsonObject | null;
}

export type Tone = "neutral" | "good" | "info" | "notice" | "warning" | "odd" | "bad" | "severe" | "unknown";
export type NumberKind = "count" | "gas" | "gas_change" | "bytes" | "share" | "seconds";

export type Cell =
  | { kind: "empty" }
  | { kind: "text" | "code" | "address" | "old" | "new"; value: string }
  | { kind: NumberKind | "block"; value: number }
  | { kind: "transaction"; value: Position }
  | { kind: "badge"; value: { text: string; tone: Tone } }
  | { kind: "rows"; value: { cell: Cell; filter: string } }
  | { kind: "line"; value: Cell[] };

export interface Part {
  label: string;
  value: Cell;
  tone: Tone;
}

export interface Table {
  kind: "table";
  title: string;
  headings: string[];
  rows: Cell[][];
  shown_rows: number;
  total_rows: number;
  bar_column: number | null;
}

export type Section =
  | Table
  | { kind: "figures"; phrases: ({ kind: "words" } | { kind: "figure"; value: Cell; label: string })[] }
  | { kind: "shares"; title: string; parts: Part[] }
  | { kind: "histogram"; title: Cell; columns: { label: string; parts: Part[] }[] }
  | { kind: "picture"; title: string; svg: string }
  | { kind: "note"; lines: Cell[] }
  | { kind: "files"; files: { label: string; name: string; content: string }[] }
  | { kind: "group"; title: Cell; sections: Section[] };

export interface Layout {
  sections: Section[];
  has_rows: boolean;
}

export interface CallLine {
  depth: number;
  call: string;
  from: string;
  is_delegated: boolean;
  value: string;
  gas_used: number;
  state_gas: number;
  succeeded: boolean;
  result: string;
}

export interface Call extends CallLine {
  opcode: string;
  to: string;
  gas_limit: number;
  gas_before: number;
  input: string;
  output: string;
  is_cut: boolean;
}

export interface EmittedEvent {
  text: string;
  calls_before: number;
  depth: number;
  topics: string[];
  data: string;
}

export type Asset =
  { kind: "ether" } | { kind: "erc20"; token: string } | { kind: "numbered"; token: string; id: string };

export interface Movement {
  asset: Asset;
  from: string;
  to: string;
  amount: string;
}

export interface Token {
  address: string;
  symbol: string | null;
  decimals: number | null;
}

export interface ChangedAccount {
  address: string;
  nonce_before: number | null;
  nonce_after: number | null;
  changes: { subject: "variable" | "balance" | "code"; name: string; before: string; after: string }[];
}

export interface Inspection extends Entry {
  block_transactions: number;
  timestamp: number;
  fork: string;
  verification: string;
  nonce: number;
  gas_limit: number;
  fee: string;
  data: string;
  calls: Call[];
  unlisted_calls: number;
  events: EmittedEvent[];
  movements: Movement[];
  tokens: Token[];
  accounts: ChangedAccount[];
}

export interface Difference {
  field: string;
  recorded: string;
  replayed: string;
}

export interface Replay {
  matched: boolean;
  differences: Difference[];
}

export interface CallDiff {
  gas_before: number;
  gas_after: number;
  calls: { before: CallLine | null; after: CallLine | null; differs: boolean }[];
  first_difference: number | null;
  is_cut: boolean;
  effects: Difference[];
}

export interface TraceRow {
  error: string | null;
  diff?: CallDiff;
  assumed?: string[];
}

/** What can be set and called in a contract. */
export interface Face {
  contract: string | null;
  variables: { path: string; type: string; members: string[] }[] | null;
  constructor: string[];
  functions: string[];
  unusable: string[];
  artifact: JsonObject;
}
