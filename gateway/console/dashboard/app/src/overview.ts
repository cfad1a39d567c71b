// The live dashboard, and the details of one of its rows.

import { choice, fill, h, tile } from "./dom";
import type { Host } from "./host";
import { Plot } from "./plot";
import type { Figures, Grouping, Period, Snapshot, Subject, Usage } from "./reports";
import { badge, Servers } from "./servers";
import { drawCalls, UsageTable, usageTiles } from "./usage";
import { compact, PERIODS, whole } from "./wording";

const REFRESH_MS = 15_000;
// Auto-refresh stops when idle: old dashboards stay in a chat, and each refresh uses up the rate limit.
const UNATTENDED_MS = 600_000;

type Selection = { name: string; subject: Subject };

export class Overview {
  #host: Host;
  #period: Period;
  #by: Grouping = "server";
  #snapshot: Snapshot;
  #selected: Selection | undefined;
  #isModelBehind = false;
  #latestRequest = 0;
  #attendedAt = Date.now();

  #title = h("h1", { tabIndex: -1 });
  #subtitle = h("p", { className: "muted" });
  #back = h("button", { hidden: true, onclick: () => this.#select(undefined) }, "← Overview");
  #fault = h("p", { className: "fault", role: "alert" });
  #tiles = h("div", { className: "tiles" });
  #plot = new Plot();
  #usageTitle = h("h2");
  #groupings: HTMLElement;
  #usage = new UsageTable("usage", (row) => this.#actionFor(row));
  #servers: Servers;
  #updated = h("p", { className: "foot" });

  constructor(host: Host, root: HTMLElement, snapshot: Snapshot) {
    this.#host = host;
    this.#snapshot = snapshot;
    this.#period = snapshot.usage.period;
    this.#servers = new Servers(host, ({ name }) => this.#select({ name, subject: { server: name } }));
    const periods = (Object.keys(PERIODS) as Period[]).map((period) => [period, period] as const);
    const groupings: [Grouping, string][] = [
      ["server", "By server"],
      ["tool", "By tool"],
    ];
    if (snapshot.usage.person === null) groupings.push(["person", "By person"]);
    this.#groupings = choice("Group", groupings, this.#by, (by) => {
      this.#by = by;
      void this.#refresh();
    });
    const period = choice("Period", periods, this.#period, (chosen) => {
      this.#period = chosen;
      void this.#refresh();
    });
    const refresh = h("button", { onclick: () => this.#refresh() }, "Refresh");
    fill(
      root,
      h("header", {}, h("div", {}, this.#title, this.#subtitle), this.#back, period, refresh),
      this.#fault,
      this.#servers.troubles,
      this.#tiles,
      this.#plot.element,
      h(
        "section",
        {},
        h("header", {}, this.#usageTitle, this.#groupings, this.#usage.filter),
        this.#usage.element,
      ),
      this.#servers.element,
      this.#updated,
    );
    this.#show(snapshot.usage);
    // The opening result is kept short for the model's sake, and may be days old when a chat is reopened.
    void this.#refresh();
    this.#keepFresh(root);
  }

  #keepFresh(root: HTMLElement): void {
    for (const sign of ["pointermove", "keydown"]) {
      root.addEventListener(sign, () => {
        this.#attendedAt = Date.now();
      });
    }
    const timer = setInterval(() => {
      if (Date.now() - this.#attendedAt > UNATTENDED_MS)
        fill(this.#updated, "Paused. Refresh brings it up to date.");
      else if (!document.hidden) void this.#refresh();
    }, REFRESH_MS);
    this.#host.closed.addEventListener("abort", () => clearInterval(timer));
  }

  #actionFor({ name, subject }: Figures): (() => void) | null {
    if (!subject || this.#selected?.subject.tool || name === this.#selected?.name) return null;
    const person = this.#selected?.subject.person;
    const title = person ? `${name}, by ${person}` : name;
    return () => this.#select({ name: title, subject: { person, ...subject } });
  }

  async #select(selection: Selection | undefined): Promise<void> {
    this.#selected = selection;
    this.#isModelBehind = selection !== undefined;
    this.#usage.filter.value = "";
    await this.#refresh();
    this.#title.focus();
  }

  async #refresh(): Promise<void> {
    const [request, period, selected] = [++this.#latestRequest, this.#period, this.#selected];
    try {
      const answer = selected
        ? await this.#host.call<Usage>("toolbooth_details", { period, ...selected.subject })
        : await this.#host.call<Snapshot>("toolbooth_refresh", { period, by: this.#by });
      if (request !== this.#latestRequest) return;
      if ("view" in answer) this.#snapshot = answer;
      this.#show("view" in answer ? answer.usage : answer);
      fill(this.#fault);
      fill(this.#updated, `Updated ${new Date().toLocaleTimeString("en", { hourCycle: "h23" })}`);
    } catch (error) {
      if (request !== this.#latestRequest) return;
      if (this.#back.hidden) this.#selected = undefined; // its details never came, so the overview stays
      fill(this.#fault, `These figures could not be refreshed. ${(error as Error).message}`);
    }
  }

  #show(usage: Usage): void {
    const selected = this.#selected;
    this.#back.hidden = !selected;
    for (const part of [this.#groupings, this.#servers.element, this.#servers.troubles])
      part.hidden = !!selected;
    fill(this.#usageTitle, selected ? "Tools" : "Usage");
    if (usage.rowCount > usage.rows.length) {
      this.#usageTitle.append(h("small", {}, ` top ${usage.rows.length} of ${whole(usage.rowCount)}`));
    }
    if (selected) this.#showDetails(selected, usage);
    else this.#showWhole(usage);
    drawCalls(this.#plot, usage);
    this.#usage.show(usage.rows);
  }

  #showWhole(usage: Usage): void {
    const { summary, health, savings } = this.#snapshot;
    fill(this.#title, summary);
    fill(this.#subtitle, `${usage.person === null ? "All" : "Your"} calls in ${PERIODS[usage.period]}`);
    const label = savings.tokensSaved < 0 ? "Extra tokens" : "Tokens saved";
    const note = `net of ${whole(savings.searches)} ${savings.searches === 1 ? "search" : "searches"}`;
    fill(
      this.#tiles,
      ...usageTiles(usage),
      tile(label, compact(Math.abs(savings.tokensSaved)), note, savings.method),
    );
    this.#servers.show(health.servers, health.warnings);
  }

  #showDetails({ name, subject }: Selection, usage: Usage): void {
    const server = this.#snapshot.health.servers.find((each) => each.name === subject.server);
    fill(this.#title, name);
    const about = server && ` ${server.problem ?? `over ${server.transport}`} · `;
    fill(this.#subtitle, server && badge(server), about, `Calls in ${PERIODS[usage.period]}`);
    fill(this.#tiles, ...usageTiles(usage));
    if (!this.#isModelBehind) return;
    this.#isModelBehind = false;
    const { calls, errorRate, p50Ms, p95Ms } = usage.total;
    const figures = {
      ...subject,
      state: server?.state,
      period: usage.period,
      calls,
      errorRate,
      p50Ms,
      p95Ms,
    };
    this.#host.tellModel("The user selected this in the Toolbooth dashboard", figures);
  }
}
