// The parts that show a usage report, for the overview and for the details of one of its rows.

import { type Child, meter, tile } from "./dom";
import type { Plot } from "./plot";
import type { Figures, Usage } from "./reports";
import { Table } from "./table";
import { duration, NOTHING, PERIODS, percent, stepLabel, trend, whole } from "./wording";

export function usageTiles({ total, errorSeries, searches }: Usage): Child[] {
  const failed = errorSeries.reduce((sum, count) => sum + count, 0);
  const change = total.callsBefore
    ? `${trend(total.calls, total.callsBefore)} on last period`
    : "none before";
  return [
    tile("Calls", whole(total.calls), change),
    tile("Errors", total.calls ? percent(total.errorRate) : NOTHING, `${whole(failed)} failed`),
    tile("Median latency", duration(total.p50Ms), `p95 ${duration(total.p95Ms)}`),
    typeof searches === "number" && tile("Searches", whole(searches), "not counted as calls"),
  ];
}

export function drawCalls(plot: Plot, { total, errorSeries, starts, period }: Usage): void {
  plot.element.hidden = !total.calls;
  const others = total.series.map((calls, step) => calls - (errorSeries[step] ?? 0));
  plot.draw({
    kind: "bar",
    counts: true,
    description: `${whole(total.calls)} calls in ${PERIODS[period]}`,
    labels: starts.map((start) => stepLabel(start, period)),
    series: [
      { name: "Without error", colour: "--series-0", values: others },
      { name: "Errors", colour: "--bad", values: errorSeries },
    ],
  });
}

export class UsageTable extends Table<Figures> {
  #scale: { busiest: number };

  constructor(label: string, action?: (row: Figures) => (() => void) | null) {
    const scale = { busiest: 0 };
    super({
      label,
      action,
      empty: "No calls in this period. They show here as soon as a tool is used.",
      columns: [
        { title: "Name", names: true, value: (row) => row.name },
        {
          title: "Calls",
          numeric: true,
          value: (row) => row.calls,
          show: (row) => meter(row.calls, scale.busiest, whole(row.calls)),
        },
        {
          title: "Errors",
          numeric: true,
          value: (row) => row.errorRate,
          show: (row) => percent(row.errorRate),
        },
        {
          title: "p50",
          numeric: true,
          minor: true,
          value: (row) => row.p50Ms,
          show: (row) => duration(row.p50Ms),
        },
        { title: "p95", numeric: true, value: (row) => row.p95Ms, show: (row) => duration(row.p95Ms) },
        {
          title: "Trend",
          numeric: true,
          minor: true,
          value: (row) => (row.callsBefore ? row.calls / row.callsBefore : null),
          show: (row) => trend(row.calls, row.callsBefore),
        },
      ],
    });
    this.#scale = scale;
  }

  override show(rows: Figures[], total?: number): void {
    this.#scale.busiest = Math.max(0, ...rows.map((row) => row.calls));
    super.show(rows, total);
  }
}
