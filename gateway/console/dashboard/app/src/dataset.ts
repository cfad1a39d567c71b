// The rows that the model passed to `visualize`. The chart follows the table's order and filter.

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
  const plot = new Plot();
  const count = h("p", { className: "muted" });
  const details = h("section", { className: "details", ariaLabel: "Selected row", hidden: true });

  function select(row: Cell[]): void {
    const pairs = data.columns.map(({ name }, position) => [name, row[position] ?? null] as const);
    const terms = pairs.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, `${value ?? NOTHING}`)]);
    const close = h("button", {}, "Close");
    close.onclick = () => {
      details.hidden = true;
    };
    fill(details, h("header", {}, h("h2", {}, "Selected row"), close), h("dl", {}, ...terms));
    details.hidden = false;
    details.scrollIntoView({ block: "nearest" });
    host.tellModel("The user selected this row", { title, row: Object.fromEntries(pairs) });
  }

  function draw(matching: Cell[][]): void {
    const rows = kind === "bar" ? matching.slice(0, MAX_BARS) : matching;
    const total = `${whole(data.rows.length)} ${data.rows.length === 1 ? "row" : "rows"}`;
    const cut = rows.length < matching.length && `; the chart has the first ${MAX_BARS}`;
    fill(count, matching.length < data.rows.length && `${whole(matching.length)} of `, total, cut);
    plot.element.hidden = kind === "table";
    if (kind === "table") return;
    plot.draw({
      kind,
      description: `${title}: a ${kind} chart of ${rows.length} rows`,
      labels: rows.map((row) => `${row[data.x] ?? NOTHING}`),
      series: data.y.map((column, position) => ({
        name: data.columns[column]?.name ?? "",
        colour: `--series-${position}`,
        values: rows.map((row) => ((row[column] ?? "") === "" ? null : Number(row[column]))),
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
