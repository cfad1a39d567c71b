// The servers' health, and what to do about those with a problem.

import { fill, h, meter } from "./dom";
import type { Host } from "./host";
import type { ServerHealth } from "./reports";
import { Table } from "./table";
import { duration, NOTHING, STATES } from "./wording";

export const badge = ({ state }: ServerHealth) => h("span", { className: `state ${state}` }, STATES[state]);

export class Servers {
  #host: Host;
  #table: Table<ServerHealth>;
  #slowest = 0;
  #troubleShown = "";
  readonly troubles = h("div", { className: "troubles" });
  readonly element: HTMLElement;

  constructor(host: Host, select: (server: ServerHealth) => void) {
    this.#host = host;
    this.#table = new Table({
      label: "servers",
      empty: "No servers yet.",
      action: (server) => () => select(server),
      columns: [
        { title: "Server", names: true, value: (server) => server.name },
        { title: "State", value: (server) => STATES[server.state], show: badge },
        { title: "Transport", minor: true, value: (server) => server.transport },
        {
          title: "p50, 24 h",
          numeric: true,
          minor: true,
          value: (server) => server.latencyMs,
          show: ({ latencyMs }) => meter(latencyMs ?? 0, this.#slowest, duration(latencyMs)),
        },
        {
          title: "Tools",
          numeric: true,
          value: ({ tools }) => tools,
          show: ({ tools }) => `${tools || NOTHING}`,
        },
      ],
    });
    const heading = h("header", {}, h("h2", {}, "Servers"), this.#table.filter);
    this.element = h("section", {}, heading, this.#table.element);
  }

  show(servers: ServerHealth[], warnings: string[]): void {
    this.#slowest = Math.max(0, ...servers.map((server) => server.latencyMs ?? 0));
    this.#table.show(servers);
    this.showTroubles(servers, warnings);
  }

  showTroubles(servers: ServerHealth[], warnings: string[] = []): void {
    const troubled = servers.filter((server) => server.problem);
    // Left alone while unchanged, so that a refresh takes neither the focus nor a shown link away.
    if (this.#troubleShown === JSON.stringify([warnings, troubled])) return;
    this.#troubleShown = JSON.stringify([warnings, troubled]);
    const general = warnings.map((text) => h("div", { className: "trouble warning" }, h("p", {}, text)));
    fill(this.troubles, ...general, ...troubled.map((server) => this.#trouble(server)));
  }

  #trouble({ name, state, problem, nextStep, connectUrl }: ServerHealth): HTMLElement {
    const text = h("p", {}, h("b", {}, name), ` ${problem} `, !connectUrl && nextStep);
    const connect = async (url: string) => {
      if (!(await this.#host.openLink(url)))
        fill(text, "Open this address in a browser: ", h("code", {}, url));
    };
    const button =
      connectUrl &&
      h(
        "button",
        { className: "main", ariaLabel: `Connect ${name}`, onclick: () => connect(connectUrl) },
        "Connect",
      );
    return h("div", { className: `trouble ${state}` }, text, button);
  }
}
