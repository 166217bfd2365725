// Prints dashboards/substate.json. After a change here: npm run dashboard

import * as bargauge from "@grafana/grafana-foundation-sdk/bargauge";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

/** @typedef {Record<string, string>} Queries The expression of each series, by its legend. */
/** @typedef {stat.PanelBuilder | bargauge.PanelBuilder | timeseries.PanelBuilder} Panel */

const GRID_COLUMNS = 24;
const PANEL_HEIGHT = 7;
const DATASOURCE = { type: "prometheus", uid: "prometheus" };
/** A server, or a command that runs with --metrics. */
const PROCESSES = '{job=~"substate.*"}';
const STUDIES = '{type!~"record|replay|verify|compact"}';

/** @param {Queries} queries */
function targets(queries) {
  return Object.entries(queries).map(([legend, expression], position) =>
    new prometheus.DataqueryBuilder().refId("ABCDEFGH"[position]).legendFormat(legend).expr(expression),
  );
}

/**
 * @param {string} first The colour of low values.
 * @param {string} fromOne The colour from a value of 1 on.
 */
function colours(first, fromOne) {
  return new dashboard.ThresholdsConfigBuilder().mode(dashboard.ThresholdsMode.Absolute).steps([
    { color: first, value: null },
    { color: fromOne, value: 1 },
  ]);
}

/** @type {(title: string, unit: string, queries: Queries) => timeseries.PanelBuilder} */
const chart = (title, unit, queries) => new timeseries.PanelBuilder().title(title).unit(unit).targets(targets(queries));

/** @param {Queries} queries */
const latest = (queries) => targets(queries).map((target) => target.instant());

/** @type {(title: string, unit: string, queries: Queries) => stat.PanelBuilder} */
const figure = (title, unit, queries) =>
  new stat.PanelBuilder().title(title).unit(unit).targets(latest(queries)).thresholds(colours("green", "green"));

/** @param {string} series */
const rate = (series) => `rate(${series}[$__rate_interval])`;
/** @param {string} series */
const increase = (series) => `increase(${series}[$__rate_interval])`;

/** @type {Record<string, Panel[]>} */
const rows = {
  Accuracy: [
    figure("Accuracy of scheduled checks", "percentunit", { "{{check}}": "substate_check_accuracy_ratio" })
      .decimals(4)
      .thresholds(colours("red", "green")),
    figure("New mismatches in the last run", "short", { "{{check}}": "substate_check_mismatches" }).thresholds(
      colours("green", "red"),
    ),
    figure("Since the last run", "s", { "{{check}}": "time() - substate_check_finished_timestamp_seconds" }),
    chart("Mismatches in all replays", "short", { mismatches: increase("substate_mismatches_total") }),
  ],
  "Jobs and commands": [
    new bargauge.PanelBuilder()
      .title("Progress")
      .unit("percentunit")
      .min(0)
      .max(1)
      .thresholds(colours("green", "green"))
      .targets(latest({ "slot {{slot}}: {{type}}": "substate_job_progress_ratio" })),
    chart("Time left", "s", { "slot {{slot}}: {{type}}": "substate_job_remaining_seconds" }),
    chart("Transactions per second", "short", { "{{type}}": rate("substate_transactions_total") }),
    chart("Gas per second", "short", { "{{type}}": rate("substate_gas_total") }),
  ],
  Studies: [
    chart("Blocks per second", "short", { "{{type}}": rate(`substate_blocks_total${STUDIES}`) }),
    chart("Transactions that the change affects", "short", {
      affected: increase('substate_affected_total{type="fork"}'),
    }),
    chart("Their share of those studied", "percentunit", {
      affected: `${rate('substate_affected_total{type="fork"}')} / ${rate("substate_transactions_total")}`,
    }),
    chart("Findings", "short", { "{{type}}": increase(`substate_findings_total${STUDIES}`) }),
  ],
  Recording: [
    chart("Height", "none", { archive: "substate_archive_height", recorder: "substate_recorder_height" }),
    chart("Blocks behind the node", "short", { lag: "substate_recorder_lag_blocks" }),
    chart("Blocks recorded per second", "short", { blocks: rate('substate_blocks_total{type="record"}') }),
    chart("Calls to the node per second", "short", {
      answered: rate('substate_node_calls_total{type="record"}'),
      retries: rate('substate_node_retries_total{type="record"}'),
    }),
  ],
  Queue: [
    chart("Queue", "short", { waiting: "substate_queue_depth", running: "substate_jobs_running" }),
    chart("Jobs ended", "short", { "{{status}}": `sum by (status) (${increase("substate_jobs_finished_total")})` }),
    figure("Nodes that announce an unknown fork", "short", {
      nodes: "sum(substate_recorder_unknown_fork_timestamp_seconds > bool 0)",
    }).thresholds(colours("green", "red")),
  ],
  Storage: [
    chart("Archive by table", "bytes", { "{{table}}": "substate_rocksdb_file_bytes" }),
    chart("Caches", "bytes", {
      "analysed code": "substate_code_cache_bytes",
      "RocksDB blocks": "substate_rocksdb_block_cache_bytes",
      "RocksDB memtables": "sum(substate_rocksdb_memtable_bytes)",
      "RocksDB indexes": "sum(substate_rocksdb_reader_bytes)",
    }),
    chart("Free disk", "bytes", { "{{folder}}": "substate_disk_available_bytes" }),
  ],
  Process: [
    chart("HTTP latency, p99", "s", {
      "{{route}}": `histogram_quantile(0.99, sum by (le, route) (${rate("substate_http_request_duration_seconds_bucket")}))`,
    }),
    chart("Requests per second", "reqps", {
      "{{status}}": `sum by (status) (${rate("substate_http_request_duration_seconds_count")})`,
    }),
    chart("Memory", "bytes", { "{{job}}": `process_resident_memory_bytes${PROCESSES}` }),
    chart("Cores in use", "short", { "{{job}}": rate(`process_cpu_seconds_total${PROCESSES}`) }),
  ],
};

const board = new dashboard.DashboardBuilder("substate")
  .uid("substate")
  .refresh("15s")
  .time({ from: "now-6h", to: "now" })
  .tooltip(dashboard.DashboardCursorSync.Crosshair);
let id = 0;
for (const [title, panels] of Object.entries(rows)) {
  board.withRow(new dashboard.RowBuilder(title).id(++id));
  for (const panel of panels) {
    board.withPanel(
      panel
        .id(++id)
        .datasource(DATASOURCE)
        .height(PANEL_HEIGHT)
        .span(GRID_COLUMNS / panels.length),
    );
  }
}
console.log(JSON.stringify(board.build(), null, 2));
