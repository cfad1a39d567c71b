// The rows that the model passed to `visualize`. The chart follows the table's filter, and its order
// unless it is a line over times or amounts.

import { choice, fill, h } from "./dom";
import type { Host } from "./host";
import { Plot } from "./plot";
import type { Cell, Dataset } from "./reports";
import { Table } from "./table";
import { NOTHING, whole } from "./wording";

const MAX_BARS = 60;

export function showDataset(host: Host, root: HTMLElement, data: Dataset): void {
  const title = data.title || "Rows";
  if (!data.rows.length) {
    fill(root, h("h1", {}, title), h("p", { className: "empty" }, "There are no rows."));
    return;
  }
  let kind = data.kind;
  const positions = new Map(data.rows.map((row, position) => [row, position]));
  const placeOf = (row: Cell[]) => data.places?.[positions.get(row) ?? -1] ?? null;
  const plot = new Plot();
  const count = h("p", { className: "muted" });
  const details = h("section", { className: "details", ariaLabel: "Selected row", hidden: true });

  function select(row: Cell[]): void {
    const pairs = data.columns.map(({ name }, position) => [name, row[position] ?? null] as const);
    const terms = pairs.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, `${value ?? NOTHING}`)]);
    const close = h("button", {}, "Close");
    close.onclick = () => {
      details.hidden = true;
      host.tellModel("The user has no row selected", { title });
    };
    fill(details, h("header", {}, h("h2", {}, "Selected row"), close), h("dl", {}, ...terms));
    details.hidden = false;
    details.scrollIntoView({ block: "nearest" });
    host.tellModel("The user selected this row", { title, row: Object.fromEntries(pairs) });
  }

  /** The rows to draw. Time runs to the right, though queries often give the newest row first. */
  function charted(matching: Cell[][]): Cell[][] {
    const byPlace = (one: Cell[], other: Cell[]) => (placeOf(one) ?? 0) - (placeOf(other) ?? 0);
    if (kind === "line" && data.places) return matching.filter((row) => placeOf(row) !== null).sort(byPlace);
    if (kind !== "bar") return matching;
    const rows = matching.slice(0, MAX_BARS);
    const isBackwards = data.places && rows.every((row, n) => byPlace(row, rows[n - 1] ?? row) <= 0);
    return isBackwards ? rows.sort(byPlace) : rows;
  }

  function draw(matching: Cell[][]): void {
    const rows = charted(matching);
    const total = `${whole(data.rows.length)} ${data.rows.length === 1 ? "row" : "rows"}`;
    const which = kind === "bar" ? `first ${MAX_BARS}` : `${whole(rows.length)} that have a label`;
    const cut = rows.length < matching.length && `; the chart has the ${which}`;
    fill(count, matching.length < data.rows.length && `${whole(matching.length)} of `, total, cut);
    plot.element.hidden = kind === "table";
    if (kind === "table") return;
    plot.draw({
      kind,
      description: `${title}: a ${kind} chart of ${rows.length} rows`,
      labels: rows.map((row) => data.labels?.[positions.get(row) ?? -1] ?? `${row[data.x] ?? NOTHING}`),
      titles: rows.map((row) => `${row[data.x] ?? NOTHING}`),
      places: kind === "line" && data.places ? rows.map((row) => placeOf(row) ?? 0) : undefined,
      series: data.y.map((column, position) => ({
        name: data.columns[column]?.name ?? "",
        colour: `--series-${position}`,
        values: rows.map((row) => row[column] ?? null),
      })),
      onPick: (position) => rows[position] && select(rows[position]),
    });
  }

  const table = new Table<Cell[]>({
    label: "rows",
    empty: "There are no rows.",
    columns: data.columns.map(({ name, numeric }, n) => ({
      title: name,
      numeric,
      names: n === data.x && !numeric,
      value: (row) => row[n] ?? null,
    })),
    action: (row) => () => select(row),
    onArranged: draw,
  });
  const kinds = [
    ["table", "Table"],
    ["bar", "Bar"],
    ["line", "Line"],
  ] as const;
  const switcher = choice("Show as", kinds, kind, (chosen) => {
    kind = chosen;
    table.show(data.rows);
  });
  const heading = h("div", {}, h("h1", {}, title), count);
  plot.element.classList.add("tall");
  fill(
    root,
    h("header", {}, heading, data.y.length > 0 && switcher, table.filter),
    plot.element,
    table.element,
    details,
  );
  table.show(data.rows);
}
