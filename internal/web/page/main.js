// Asks the server again and again, and draws what it tells.

import { cardsView, legendView } from "./cards.js";
import { byID, el, render } from "./dom.js";
import { span } from "./format.js";
import { allCards, models, narrow, people, readLab } from "./lab.js";
import { drawSettings, settings, watchSettings } from "./settings.js";
import { summaryView } from "./summary.js";
import { usageQuery, usageView } from "./usage.js";
import { jobsView, queueView, runningView } from "./work.js";

// All in milliseconds.
const labInterval = 1000;
const usageInterval = 10_000;
const lostAfter = 4000;
const requestTimeout = 10_000;

const mostRoomyCards = 24;
const mostRoomyHosts = 6;

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

let report = null;
let heardAt = Date.now();
let isRefused = false;
const usage = { chart: null, query: "", dueAt: 0 };

// ask returns null if there is no answer.
async function ask(path) {
  try {
    const response = await fetch(path, { signal: AbortSignal.timeout(requestTimeout) });
    isRefused = response.status === 401;
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

async function updateLab() {
  const answer = await ask("api/lab");
  if (!answer) return;
  report = answer;
  heardAt = Date.now();
  draw();
}

// updateUsage asks if the query is a new one, or the chart is old.
async function updateUsage(query) {
  if (query === usage.query && Date.now() < usage.dueAt) return;
  usage.query = query;
  usage.dueAt = Date.now() + usageInterval;
  const chart = await ask(`api/usage?${query}`);
  if (query !== usage.query) return;
  usage.chart = chart;
  if (!chart || chart.unread.length > 0) usage.dueAt = Date.now() + usageInterval / 4;
  render(byID("usage"), usageView(chart));
}

function isLost() {
  return Date.now() - heardAt > lostAfter;
}

function drawConnection() {
  const advice = isRefused ? "It wants another token: open the URL that it printed." : "This page keeps trying.";
  render(byID("lost"), isLost() && `No answer from fleet web, so all below is stale. ${advice}`);
  render(byID("clock"),
    isLost() ? el("span", { class: "trouble" }, `stale for ${span(heardAt, Date.now())}`) : el("span", { class: "live" }, "live"),
    el("time", {}, clock.format(heardAt)));
}

function draw() {
  if (report || isLost()) drawConnection();
  if (!report) return;

  const serversNow = new Date(report.time).getTime() + (Date.now() - heardAt);
  const whole = readLab(report, serversNow, isLost());
  const lab = narrow(whole, settings);
  const free = allCards(lab).filter((card) => card.look === "free").length;
  document.title = `${isLost() ? "stale" : `${free} free`} · fleet`;
  document.documentElement.classList.toggle("roomy", allCards(whole).length <= mostRoomyCards && whole.hosts.length <= mostRoomyHosts);
  drawSettings({
    people: [...people(whole), ...(usage.chart?.people ?? [])],
    hosts: whole.hosts.map((host) => host.host),
    models: models(whole.hosts),
  });
  render(byID("summary"), summaryView(lab));
  render(byID("legend"), legendView(lab));
  render(byID("cards"), cardsView(lab, settings.size));
  render(byID("queue"), queueView(lab));
  render(byID("running"), runningView(lab));
  render(byID("jobs"), jobsView(lab));
  if (!isLost()) updateUsage(usageQuery(lab, settings));
}

// A hidden tab asks for nothing, and shows as stale until it has heard again.
async function poll() {
  if (!document.hidden) await updateLab().catch(reportError);
  setTimeout(poll, labInterval);
}

watchSettings(draw);
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  draw();
  updateLab();
});
setInterval(() => {
  if (isLost() && !document.hidden) draw();
}, labInterval / 2);
poll();
