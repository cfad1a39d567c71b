// One page serves both tools that open it. Their result says which view to show.

import { showDataset } from "./dataset";
import { fill, h } from "./dom";
import { Host } from "./host";
import { Overview } from "./overview";
import type { Opening } from "./reports";

const root = document.querySelector("main") as HTMLElement;
const host = new Host();
let isOpen = false;

function open(opening: Opening): void {
  if (isOpen) return; // a host may send the result again
  isOpen = true;
  if (opening.view === "overview") new Overview(host, root, opening);
  else showDataset(host, root, opening.dataset);
}

function fail(error: unknown): void {
  if (!isOpen) fill(root, h("p", { className: "fault", role: "alert" }, (error as Error).message));
}

host.connect(open, fail).catch(fail);
