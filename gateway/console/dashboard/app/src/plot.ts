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
  Tooltip,
} from "chart.js";

import { h } from "./dom";
import type { ChartKind } from "./reports";
import { compact } from "./wording";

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

export interface Drawing {
  kind: ChartKind;
  description: string;
  labels: string[];
  /** The series to draw. `colour` names a CSS variable. */
  series: { name: string; colour: string; values: (number | null)[] }[];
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
    const { labels, counts: stacked = false } = drawing;
    const [color, line] = [resolved("--muted"), resolved("--line")];
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    this.#chart?.destroy();
    this.#chart = new Chart(this.#canvas, {
      type: drawing.kind,
      data: {
        labels,
        datasets: drawing.series.map(({ name, colour, values }) => ({
          label: name,
          data: values,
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
        elements: { line: { borderWidth: 2 }, point: { radius: labels.length > 40 ? 0 : 3 } },
        plugins: { legend: { align: "end", labels: { color, boxWidth: 10, boxHeight: 10 } } },
        scales: {
          x: {
            stacked,
            grid: { display: false },
            border: { color: line },
            ticks: {
              color,
              maxRotation: stacked ? 0 : 45,
              autoSkipPadding: stacked ? 24 : 4,
              callback: (position) => shortened(labels[Number(position)] ?? ""),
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

const shortened = (label: string) => (label.length > 18 ? `${label.slice(0, 17)}…` : label);

/** Resolves a CSS variable to a colour, since a canvas knows neither variables nor light-dark(). */
function resolved(variable: string): string {
  const probe = document.body.appendChild(h("i"));
  probe.style.color = `var(${variable})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
