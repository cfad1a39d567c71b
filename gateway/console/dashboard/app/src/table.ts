// A table that sorts and filters by itself, and keeps its order and focus when its rows are replaced.

import { type Child, fill, h } from "./dom";
import type { Cell } from "./reports";
import { whole } from "./wording";

export interface Column<Row> {
  title: string;
  numeric?: boolean;
  /** Whether the column is hidden on a narrow screen. */
  minor?: boolean;
  /** Whether the column names its row, so that a long text wraps rather than loses its end. */
  names?: boolean;
  /** What the column sorts by, and shows unless it has `show`. */
  value: (row: Row) => Cell;
  show?: (row: Row) => Child;
}

interface Options<Row> {
  label: string;
  columns: Column<Row>[];
  empty: string;
  /** What selecting the row does, if anything. */
  action?: (row: Row) => (() => void) | null;
  onArranged?: (rows: Row[]) => void;
}

const PAGE = 15;
const LONGEST_WRAPPED = 200;
const collator = new Intl.Collator("en", { numeric: true });

export class Table<Row> {
  readonly element: HTMLElement;
  readonly filter: HTMLInputElement;
  #options: Options<Row>;
  #rows: Row[] = [];
  #order: { column: Column<Row>; sign: number } | undefined;
  #total = 0;
  #shown = PAGE;
  #body = h("tbody");
  #foot = h("p", { className: "foot" });

  constructor(options: Options<Row>) {
    this.#options = options;
    const ariaLabel = `Filter ${options.label}`;
    this.filter = h("input", {
      type: "search",
      placeholder: "Filter",
      ariaLabel,
      oninput: () => this.#draw(),
    });
    const headings = options.columns.map((column) => {
      const heading = h("th", { scope: "col", className: classOf(column) }, h("button", {}, column.title));
      heading.onclick = () => {
        const firstSign = column.numeric ? -1 : 1;
        this.#order = { column, sign: this.#order?.column === column ? -this.#order.sign : firstSign };
        for (const each of headings) each.ariaSort = null;
        heading.ariaSort = this.#order.sign > 0 ? "ascending" : "descending";
        this.#draw();
      };
      return heading;
    });
    const table = h(
      "table",
      { ariaLabel: options.label },
      h("thead", {}, h("tr", {}, ...headings)),
      this.#body,
    );
    this.element = h("div", {}, h("div", { className: "scroll" }, table), this.#foot);
  }

  /** `total` counts the rows that the gateway left out too. */
  show(rows: Row[], total = rows.length): void {
    this.#rows = rows;
    this.#total = total;
    this.#draw();
  }

  #arranged(): Row[] {
    const wanted = folded(this.filter.value);
    const holds = (row: Row, column: Column<Row>) =>
      !wanted || folded(textOf(contentOf(row, column))).includes(wanted);
    const rows = this.#rows.filter((row) => this.#options.columns.some((column) => holds(row, column)));
    if (!this.#order) return rows;
    const { column, sign } = this.#order;
    return rows.sort((one, other) => {
      const [a, b] = [column.value(one) ?? "", column.value(other) ?? ""];
      if (a === "" || b === "") return Number(a === "") - Number(b === "");
      return sign * (column.numeric ? Number(a) - Number(b) : collator.compare(`${a}`, `${b}`));
    });
  }

  #draw(): void {
    const rows = this.#arranged();
    this.filter.hidden = !this.#rows.length;
    const focused = [...this.#body.rows].findIndex((row) => row.contains(document.activeElement));
    fill(this.#body, ...rows.slice(0, this.#shown).map((row) => this.#line(row)));
    this.#body.rows[focused]?.querySelector("button")?.focus({ preventScroll: true });
    const showMore = () => {
      this.#shown *= 4;
      this.#draw();
    };
    if (rows.length > this.#shown) {
      const more = h("button", { onclick: showMore }, "Show more");
      fill(this.#foot, `${whole(this.#shown)} of ${whole(rows.length)} rows `, more);
    } else fill(this.#foot, !rows.length && this.#whyNone());
    this.#options.onArranged?.(rows);
  }

  #whyNone(): string {
    const count = this.#rows.length;
    if (!count) return this.#options.empty;
    return count < this.#total ? `No row among the top ${whole(count)} matches.` : "No row matches.";
  }

  #line(row: Row): HTMLElement {
    const onclick = this.#options.action?.(row) ?? null;
    const cells = this.#options.columns.map((column, position) => {
      const content = contentOf(row, column);
      const wraps = column.names && textOf(content).length <= LONGEST_WRAPPED;
      // The button is for the keyboard. Its click bubbles to the row.
      return h(
        "td",
        { className: `${classOf(column)} ${wraps ? "wraps" : ""}` },
        onclick && !position ? h("button", {}, content) : content,
      );
    });
    return h("tr", { onclick, className: onclick ? "selectable" : "" }, ...cells);
  }
}

function contentOf<Row>(row: Row, { show, value }: Column<Row>): Child {
  return show ? show(row) : `${value(row) ?? ""}`;
}

const textOf = (content: Child) => (content instanceof Node ? content.textContent : content) || "";

const folded = (text: string) => text.replace(/\s+/g, " ").trim().toLowerCase();

function classOf({ numeric, minor }: { numeric?: boolean; minor?: boolean }): string {
  return `${numeric ? "number" : ""} ${minor ? "minor" : ""}`;
}
