// A bar or line chart in the host's colours.

import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  type Scale,
  Tooltip,
} from "chart.js";

import { h } from "./dom";
import type { Cell, ChartKind } from "./reports";
import { compact, NOTHING, whole } from "./wording";

Chart.register(
  BarController,
  BarElement,
  CategoryScale,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
);

const PIXELS_PER_CHARACTER = 8;

export interface Drawing {
  kind: ChartKind;
  description: string;
  labels: string[];
  /** The labels whole, for the tooltip. */
  titles?: string[];
  /** For a line, each label's place along the axis, in rising order. Otherwise they are evenly spaced. */
  places?: number[];
  /** The series to draw. `colour` names a CSS variable. */
  series: { name: string; colour: string; values: Cell[] }[];
  /** Whether the values are counts, which are stacked and get a whole-number axis. */
  counts?: boolean;
  onPick?: (position: number) => void;
}

export class Plot {
  #canvas = h("canvas", { role: "img" });
  readonly element = h("div", { className: "plot" }, this.#canvas);
  #chart: Chart | undefined;
  #drawing: Drawing | undefined;

  constructor() {
    const redraw = () => this.#drawing && this.draw(this.#drawing);
    addEventListener("themechange", redraw);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  }

  draw(drawing: Drawing): void {
    this.#drawing = drawing;
    this.#canvas.ariaLabel = drawing.description;
    const { labels, titles = labels, places, series, counts: stacked = false } = drawing;
    const [color, line] = [resolved("--muted"), resolved("--line")];
    // Several values at one place are no line: joined, they would zigzag.
    const isLine = !places || new Set(places).size === places.length;
    const isCrowded = isLine && labels.length > 40;
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    this.#chart?.destroy();
    this.#chart = new Chart(this.#canvas, {
      type: drawing.kind,
      data: {
        labels: places ? undefined : labels,
        datasets: series.map(({ name, colour, values }) => ({
          label: name,
          data: values.map((cell, n) => ({
            x: places?.[n] ?? n,
            y: isGiven(cell) ? Number(cell) : Number.NaN,
          })),
          // A value between two gaps is on no line, so only its point shows it.
          pointRadius: values.map((_, n) =>
            isCrowded && [n - 1, n + 1].some((m) => isGiven(values[m])) ? 0 : 3,
          ),
          showLine: isLine,
          clip: false as const,
          backgroundColor: resolved(colour),
          borderColor: resolved(colour),
        })),
      },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "index", intersect: false },
        onClick: (_, [picked]) => picked && drawing.onPick?.(picked.index),
        datasets: { bar: { maxBarThickness: 48, borderRadius: 2, categoryPercentage: 0.85 } },
        elements: { line: { borderWidth: 2 } },
        plugins: {
          legend: { align: "end", labels: { color, boxWidth: 10, boxHeight: 10 } },
          tooltip: {
            callbacks: {
              title: ([item]) => titles[item?.dataIndex ?? -1]?.slice(0, 200).match(/.{1,40}/gsu) ?? "",
              label: ({ dataset, datasetIndex, dataIndex }) =>
                `${dataset.label}: ${exact(series[datasetIndex]?.values[dataIndex])}`,
            },
          },
        },
        scales: {
          x: {
            ...(places && axisThrough(places, labels)),
            stacked,
            grid: { display: false },
            border: { color: line },
            ticks: {
              color,
              maxRotation: stacked ? 0 : 45,
              autoSkip: !places,
              autoSkipPadding: stacked ? 24 : 4,
              callback: (value) => labels[places ? places.indexOf(Number(value)) : Number(value)],
            },
          },
          y: {
            stacked,
            beginAtZero: true,
            grid: { color: line },
            border: { display: false },
            ticks: {
              color,
              maxTicksLimit: 5,
              precision: stacked ? 0 : undefined,
              callback: (value) => compact(Number(value)),
            },
          },
        },
      },
    });
  }
}

const isGiven = (cell: Cell | undefined) => (cell ?? "") !== "";

/** Writes a value with all its digits. Chart.js would round it to three decimals. */
function exact(cell: Cell | undefined): string {
  if (!isGiven(cell)) return NOTHING;
  return typeof cell === "number" && Number.isInteger(cell) ? whole(cell) : `${cell}`;
}

/** An axis to scale. Its ticks are at some of the places, so that they can have the rows' own labels. */
function axisThrough(places: number[], labels: string[]) {
  const labelWidth = PIXELS_PER_CHARACTER * (1 + Math.max(0, ...labels.map((label) => label.length)));
  const [min = 0, max = 0] = [places[0], places.at(-1)];
  return {
    type: "linear" as const,
    ...(min < max && { min, max }),
    afterBuildTicks: (axis: Scale) => {
      // Half a label stands out at each end.
      const gap = ((max - min) * labelWidth) / Math.max(axis.chart.width - labelWidth, 1);
      const kept = places.slice(0, 1);
      for (const place of places) {
        if (place - (kept.at(-1) ?? min) > gap && max - place > gap) kept.push(place);
      }
      axis.ticks = (min < max ? [...kept, max] : kept).map((value) => ({ value }));
    },
  };
}

/** Resolves a CSS variable to a colour, since a canvas knows neither variables nor light-dark(). */
function resolved(variable: string): string {
  const probe = document.body.appendChild(h("i"));
  probe.style.color = `var(${variable})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
