import type { Period, State } from "./reports";

export const NOTHING = "–";

export const PERIODS: Record<Period, string> = {
  "1h": "the last hour",
  "24h": "the last 24 hours",
  "7d": "the last 7 days",
  "30d": "the last 30 days",
};

export const STATES: Record<State, string> = {
  down: "Down",
  failing: "Failing",
  unconnected: "Needs connecting",
  starting: "Starting",
  idle: "Idle",
  up: "Up",
};

export const whole = (value: number) => value.toLocaleString("en");

export function compact(value: number): string {
  const isExtreme = value !== 0 && (Math.abs(value) < 1e-6 || Math.abs(value) >= 1e15);
  const notation = isExtreme ? "scientific" : "compact";
  return value.toLocaleString("en", { notation, maximumSignificantDigits: 3 });
}

export function percent(share: number): string {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share >= 0.9995 && share < 1) return ">99.9%";
  return share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });
}

export function duration(ms: number | null): string {
  if (ms === null) return NOTHING;
  return ms >= 999.5 ? `${(ms / 1000).toFixed(1)} s` : `${ms.toFixed(ms >= 9.95 ? 0 : 1)} ms`;
}

export function trend(now: number, before: number): string {
  if (!before) return now ? "↑ new" : NOTHING;
  const change = Math.round((now / before - 1) * 100);
  return `${change > 0 ? "↑" : change < 0 ? "↓" : "→"} ${whole(Math.abs(change))}%`;
}

/** Labels a step. Days are in UTC, as the gateway counts them; times of day are local. */
export function stepLabel(start: number, period: Period): string {
  const date = new Date(start * 1000);
  return period.endsWith("d")
    ? date.toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" })
    : date.toLocaleTimeString("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}
