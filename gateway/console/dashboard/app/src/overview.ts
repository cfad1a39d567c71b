// The live dashboard, and the details of one of its rows.

import { choice, fill, h, tile } from "./dom";
import type { Host } from "./host";
import { Plot } from "./plot";
import type { Details, Figures, Grouping, Period, Snapshot, Subject } from "./reports";
import { badge, Servers } from "./servers";
import { drawCalls, UsageTable, usageTiles } from "./usage";
import { compact, PERIODS, whole } from "./wording";

const REFRESH_MS = 15_000;
// Auto-refresh stops when idle: old dashboards stay in a chat, and each refresh uses up the rate limit.
const UNATTENDED_MS = 600_000;
const SHOWN = "What the Toolbooth dashboard now shows the user";

type Selection = { name: string; subject: Subject };
type View = Snapshot | { selected: Selection; usage: Details };

export class Overview {
  #host: Host;
  #root: HTMLElement;
  #period: Period;
  #by: Grouping = "server";
  #view: View;
  /** What the next refresh asks for. */
  #selected: Selection | undefined;
  #isPaused = false;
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
    this.#root = root;
    this.#view = snapshot;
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
    this.#show(snapshot);
    host.modelKnows(SHOWN, forModel(snapshot));
    // The opening result is kept short for the model's sake, and may be days old when a chat is reopened.
    void this.#refresh();
    this.#keepFresh();
  }

  #keepFresh(): void {
    const attend = () => {
      if (document.hidden) return;
      this.#attendedAt = Date.now();
      if (this.#isPaused) void this.#refresh();
    };
    const signal = this.#host.closed;
    for (const sign of ["pointermove", "pointerdown", "keydown", "visibilitychange"])
      document.addEventListener(sign, attend, { signal });
    const timer = setInterval(() => {
      this.#isPaused = document.hidden || Date.now() - this.#attendedAt > UNATTENDED_MS;
      if (!this.#isPaused) void this.#refresh();
      else if (!document.hidden) this.#setStale("Paused, so this may be out of date. Point at it to resume.");
    }, REFRESH_MS);
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  #actionFor({ name, subject }: Figures): (() => void) | null {
    if (!subject || this.#selected?.subject.tool || name === this.#selected?.name) return null;
    const person = this.#selected?.subject.person;
    const title = person ? `${name}, by ${person}` : name;
    return () => this.#select({ name: title, subject: { person, ...subject } });
  }

  async #select(selection: Selection | undefined): Promise<void> {
    this.#selected = selection;
    this.#usage.filter.value = "";
    await this.#refresh();
    this.#title.focus();
  }

  async #refresh(): Promise<void> {
    const [request, period, selected] = [++this.#latestRequest, this.#period, this.#selected];
    this.#isPaused = false;
    try {
      const view: View = selected
        ? {
            selected,
            usage: await this.#host.call<Details>("toolbooth_details", { period, ...selected.subject }),
          }
        : await this.#host.call<Snapshot>("toolbooth_refresh", { period, by: this.#by });
      if (request !== this.#latestRequest) return;
      this.#show(view);
      this.#setStale("");
      fill(this.#updated, `Updated ${new Date().toLocaleTimeString("en", { hourCycle: "h23" })}`);
    } catch (error) {
      if (request !== this.#latestRequest) return;
      this.#selected = "selected" in this.#view ? this.#view.selected : undefined; // the old view stays
      this.#setStale(`These figures could not be refreshed. ${(error as Error).message}`);
    }
  }

  /** Tells the person and the model whether the view is out of date, and the person why. */
  #setStale(why: string): void {
    fill(this.#fault, why);
    this.#root.classList.toggle("stale", why !== "");
    this.#host.tellModel(SHOWN, { ...forModel(this.#view), outOfDate: why ? true : undefined });
  }

  #show(view: View): void {
    this.#view = view;
    const [{ usage }, isDetails] = [view, "selected" in view];
    this.#back.hidden = !isDetails;
    for (const part of [this.#groupings, this.#servers.element]) part.hidden = isDetails;
    fill(this.#usageTitle, isDetails ? "Tools" : "Usage");
    if (usage.rowCount > usage.rows.length) {
      this.#usageTitle.append(h("small", {}, ` top ${whole(usage.rows.length)} of ${whole(usage.rowCount)}`));
    }
    if ("selected" in view) this.#showDetails(view.selected, view.usage);
    else this.#showWhole(view);
    drawCalls(this.#plot, usage);
    this.#usage.show(usage.rows, usage.rowCount);
  }

  #showWhole({ summary, health, usage, savings }: Snapshot): void {
    fill(this.#title, summary);
    fill(this.#subtitle, `${usage.person === null ? "All" : "Your"} calls in ${PERIODS[usage.period]}`);
    const label = savings.tokensSaved < 0 ? "Extra tokens" : "Tokens saved";
    fill(
      this.#tiles,
      ...usageTiles(usage),
      tile(label, compact(Math.abs(savings.tokensSaved)), "an estimate", savings.method),
    );
    this.#servers.show(health.servers, health.warnings);
  }

  #showDetails({ name }: Selection, details: Details): void {
    const server = details.health;
    fill(this.#title, name);
    const about = server && ` · ${server.transport} · `;
    fill(this.#subtitle, server && badge(server), about, `Calls in ${PERIODS[details.period]}`);
    fill(this.#tiles, ...usageTiles(details));
    this.#servers.showTroubles(server ? [server] : []);
  }
}

/** The overview's figures are left out: they change with every call, and the model can ask for them. */
function forModel(view: View): object {
  const { period, by, total } = view.usage;
  if ("selected" in view) {
    const [{ calls, errorRate, p50Ms, p95Ms }, { health }] = [total, view.usage];
    const [state, problem] = [health?.state, health?.problem ?? undefined];
    return {
      view: "details",
      ...view.selected.subject,
      state,
      period,
      calls,
      errorRate,
      p50Ms,
      p95Ms,
      problem,
    };
  }
  const troubled = view.health.servers.filter(({ problem }) => problem);
  const states = troubled.map(({ name, state }) => ({ server: name, state }));
  return { view: "overview", period, by, summary: view.summary, troubled: states };
}
