// Turns the server's report into what the views show, and narrows it by the filters.

import { distinct, secondsBetween } from "./format.js";

// A card that pauses between two steps of its work is not worth a colleague's eye.
const idleSeconds = 5 * 60;

// The looks that a card can have, in the order of the legend.
export const looks = ["free", "kept", "busy", "idle", "unknown", "unusable", "stale"];

// readLab takes all hosts for stale if the server is lost. now is by the server's clock.
export function readLab(report, now, isLost) {
  return { now, hosts: report.hosts.map((host) => readHost(host, now, host.stale || isLost)) };
}

function readHost(host, now, stale) {
  const split = new Set(host.gpus.filter((gpu) => gpu.slice).map((gpu) => gpu.parent_uuid));
  const cards = host.gpus
    .filter((gpu) => !split.has(gpu.uuid))
    .map((gpu) => ({ ...gpu, look: stale ? "stale" : lookOf(gpu, now), users: distinct(gpu.holders.map((holder) => holder.user)) }));
  const jobs = host.jobs.map((job) => ({
    ...job,
    host: host.host,
    stale,
    cards: cards.filter((card) => job.gpu_uuids.includes(card.uuid) || job.gpus.includes(card.index)),
  }));
  return { ...host, stale, cards, jobs, partitions: stale ? [] : (host.partitions ?? []) };
}

function lookOf(gpu, now) {
  if (gpu.state === "free" && gpu.reason) return "kept";
  if (gpu.state === "busy" && gpu.idle_since && secondsBetween(gpu.idle_since, now) >= idleSeconds) return "idle";
  return gpu.state;
}

export function isHeld(card) {
  return card.look === "busy" || card.look === "idle";
}

export function people(lab) {
  const ofHost = (host) => [...host.cards.flatMap((card) => card.users), ...[...host.jobs, ...host.tickets].map((work) => work.user)];
  return distinct(lab.hosts.flatMap(ofHost));
}

export function models(hosts) {
  return distinct(hosts.flatMap((host) => [...host.cards, ...host.partitions]).map((card) => card.model));
}

export function narrow(lab, { person, host, model }) {
  const isOfModel = (card) => !model || card.model === model;
  const isOfPerson = (work) => !person || work.user === person;
  const hosts = hostsNamed(lab.hosts, host)
    .filter((host) => !model || models([host]).includes(model))
    .map((host) => ({
      ...host,
      cards: host.cards.filter((card) => isOfModel(card) && (!person || card.users.includes(person))),
      partitions: host.partitions.filter((partition) => isOfModel(partition) && !person),
      jobs: host.jobs.filter((job) => isOfPerson(job) && (job.cards.length === 0 || job.cards.some(isOfModel))),
      tickets: host.tickets.filter(isOfPerson),
    }));
  return { ...lab, hosts, person };
}

// hostsNamed takes a whole name for that host alone, so gpu1 leaves out gpu10.
function hostsNamed(hosts, text) {
  const exact = hosts.filter((host) => host.host === text);
  return exact.length > 0 ? exact : hosts.filter((host) => host.host.toLowerCase().includes(text.trim().toLowerCase()));
}

export function allCards(lab) {
  return lab.hosts.flatMap((host) => host.cards);
}

// waiting has each piece of work once, with all the hosts that it waits on. It goes by the best place that it has in any queue.
export function waiting(lab) {
  const byID = new Map();
  for (const host of lab.hosts) {
    for (const [place, ticket] of host.tickets.entries()) {
      const key = `${ticket.user} ${ticket.id}`;
      byID.set(key, [...(byID.get(key) ?? []), { ...ticket, place, host: host.host, stale: host.stale }]);
    }
  }
  const inLine = (a, b) => a.stale - b.stale || a.place - b.place || a.since.localeCompare(b.since);
  return [...byID.values()]
    .map((tickets) => ({
      ...tickets.toSorted(inLine)[0],
      hosts: tickets.map((ticket) => ticket.host),
      count: Math.max(...tickets.map((ticket) => ticket.count)),
    }))
    .sort(inLine);
}
