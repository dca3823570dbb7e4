// The queue and the jobs.

import { el } from "./dom.js";
import { count, few, gibibytes, number, phrases, span } from "./format.js";
import { waiting } from "./lab.js";

const ticketsShown = 5;
const jobsShown = 12;
const mostRows = 1000;

// listView shows the first items, and the others on request.
function listView(items, shown, rowView, ifNone) {
  if (items.length === 0) return el("p", { class: "empty" }, ifNone);
  const rest = items.slice(shown, mostRows);
  return [
    el("ol", { class: "rows" }, items.slice(0, shown).map(rowView)),
    rest.length > 0 && el("details", {},
      el("summary", {}, `${number(items.length - shown)} more`),
      el("ol", { class: "rows" }, rest.map(rowView)),
      items.length > mostRows && el("p", { class: "empty" }, "Use the filters to see the others.")),
  ];
}

function row({ state, name, user, time, detail, note }) {
  return el("li", { class: state },
    el("b", { title: name }, name),
    el("span", { class: "time" }, time),
    el("p", {}, user && el("span", { class: "user" }, user), detail),
    note && el("p", { class: "note" }, note));
}

function ticketView(ticket, now) {
  const cards = ticket.share_mib ? `${gibibytes(ticket.share_mib)}G of ${count(ticket.gpus, "card")}` : count(ticket.gpus, "card");
  const jobs = ticket.hosts.length > 1 ? `up to ${number(ticket.count)} a host` : number(ticket.count);
  return row({
    state: ticket.stale ? "is-stale" : "pending",
    name: ticket.name,
    user: ticket.user,
    time: ticket.stale ? "stale" : `waits ${span(ticket.since, now)}`,
    detail: phrases(
      ticket.count > 1 ? `${jobs} × ${cards}` : cards,
      few(ticket.hosts, 2),
      ticket.priority !== "normal" && `${ticket.priority} priority`),
    note: ticket.reason,
  });
}

export function queueView(lab) {
  const ifNone = lab.hosts.some((host) => host.stale) ? "Nothing is known to wait." : "Nothing waits.";
  return listView(waiting(lab), ticketsShown, (ticket) => ticketView(ticket, lab.now), ifNone);
}

function jobTime(job, now) {
  if (job.ended) return `${job.state} ${span(job.ended, now)} ago`;
  return job.state === "running" && job.started ? `running ${span(job.started, now)}` : job.state;
}

function jobView(job, now) {
  const indexes = job.cards.map((card) => card.index);
  const isStale = job.stale && !job.ended;
  return row({
    state: isStale ? "is-stale" : job.state,
    name: job.name,
    user: job.user,
    time: isStale ? "stale" : jobTime(job, now),
    detail: phrases(
      job.slurm?.nodes ?? job.host,
      indexes.length > 0 && (indexes.length > 4 ? count(indexes.length, "card") : `card ${indexes.join(", ")}`),
      job.project,
      job.state === "failed" && job.exit_code !== null && `exit code ${job.exit_code}`),
  });
}

export function runningView(lab) {
  const running = lab.hosts.flatMap((host) => host.jobs).filter((job) => job.state === "running" && !job.stale);
  return running.length > 0 && `${number(running.length)} running`;
}

// jobsView leaves the jobs that wait to the queue. Live ones come first, and the newest first among them.
export function jobsView(lab) {
  const isOver = (job) => job.state !== "running";
  const timeOf = (job) => job.ended ?? job.started ?? "";
  const jobs = lab.hosts
    .flatMap((host) => host.jobs)
    .filter((job) => job.state !== "pending")
    .sort((a, b) => isOver(a) - isOver(b) || timeOf(b).localeCompare(timeOf(a)));
  const ifNone = lab.hosts.some((host) => host.stale) ? "No job is known to run." : "No job runs.";
  return listView(jobs, jobsShown, (job) => jobView(job, lab.now), ifNone);
}
