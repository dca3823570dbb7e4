// GPU-hours over time: one chart for all, and a row with a chart of its own for each person, project or host.

import { el } from "./dom.js";
import { amount, few, number, percent, sum } from "./format.js";

const rowsShown = 7;
const hour = 3600;
const day = 24 * hour;

const dates = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const times = new Intl.DateTimeFormat(undefined, { weekday: "short", hour: "2-digit", minute: "2-digit" });

// usageQuery narrows a model to the hosts that have it, since a ledger does not tell the model.
export function usageQuery(lab, { by, days, person, host, model }) {
  const query = new URLSearchParams({ by, days, person, offset: -new Date().getTimezoneOffset() });
  if (host || model) {
    query.append("host", ""); // or no host would mean all
    for (const shown of lab.hosts) query.append("host", shown.host);
  }
  return String(query);
}

function stepLabel(usage, step) {
  const start = new Date(usage.from).getTime() + step * usage.step_seconds * 1000;
  // By its middle, since summer time moves the start of a day.
  return usage.step_seconds >= day ? dates.format(start + (day / 2) * 1000) : times.format(start);
}

function stepName(usage) {
  if (usage.step_seconds >= day) return "a day";
  return usage.step_seconds === hour ? "an hour" : `${usage.step_seconds / hour} hours`;
}

// roundUp returns the next figure that suits the top of an axis.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10].map((factor) => factor * power).find((top) => top >= value);
}

function columns(usage, values, top) {
  const texts = values.map((value, step) => `${stepLabel(usage, step)}: ${amount(value)} GPU-hours`);
  return el("div", { class: "columns", role: "img", "aria-label": texts.filter((_, step) => values[step] > 0).join("; ") },
    values.map((value, step) => el("span", { title: texts[step], "--fill": value / top })));
}

function totalView(usage) {
  const steps = usage.usage[0].over_time.length;
  const totals = Array.from({ length: steps }, (_, step) => sum(usage.usage.map((row) => row.over_time[step])));
  const top = roundUp(Math.max(...totals, 1));
  return el("figure", {},
    el("figcaption", {}, el("strong", {}, amount(sum(totals))), ` GPU-hours · a bar is ${stepName(usage)}`),
    el("div", { class: "scale", "aria-hidden": "true" }, [top, top / 2, 0].map((value) => el("span", {}, amount(value)))),
    columns(usage, totals, top),
    el("div", { class: "dates", "aria-hidden": "true" },
      [0, Math.floor(steps / 2), steps - 1].map((step) => el("span", {}, stepLabel(usage, step)))));
}

function tableView(usage, rows, top) {
  const titles = [usage.by === "user" ? "person" : usage.by, "over time", "GPU-h", "use", "jobs"];
  return el("table", { "--rows": rows.length },
    el("thead", {}, el("tr", {}, titles.map((title) => el("th", { scope: "col" }, title)))),
    el("tbody", {}, rows.map((row) => el("tr", {},
      el("th", { scope: "row", title: row.key }, row.key || "none"),
      el("td", {}, columns(usage, row.over_time, top)),
      el("td", {}, amount(row.gpu_hours)),
      el("td", {}, percent(row.utilization)),
      el("td", {}, number(row.jobs))))));
}

function rowsView(usage) {
  const top = usage.usage.reduce((most, row) => Math.max(most, ...row.over_time), Number.MIN_VALUE);
  const rest = usage.usage.slice(rowsShown);
  return el("div", {},
    tableView(usage, usage.usage.slice(0, rowsShown), top),
    rest.length > 0 && el("details", {}, el("summary", {}, `${number(rest.length)} more`), tableView(usage, rest, top)));
}

export function usageView(usage) {
  if (!usage) return el("p", { class: "empty" }, "The server has not told the usage.");
  return [
    usage.usage.length === 0
      ? el("p", { class: "empty" }, "No job of fleet's has held a card in this time.")
      : el("div", { class: "charts" }, totalView(usage), rowsView(usage)),
    usage.unread.length > 0 && el("p", { class: "problem" }, `No current figures from ${few(usage.unread, 4)}.`),
  ];
}
