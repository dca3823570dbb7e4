// The figures that can be read from across the room.

import { el } from "./dom.js";
import { count, distinct, few, number, percent, phrases, span, sum } from "./format.js";
import { allCards, isHeld, waiting } from "./lab.js";

function figure(look, label, value, detail) {
  return el("div", { class: `panel figure ${value === 0 ? "" : look}`, "data-figure": label },
    el("h2", {}, label),
    el("strong", {}, typeof value === "number" ? number(value) : value),
    el("p", { title: detail }, detail));
}

// mostFirst returns the values with their counts, as in "alice (3)".
function mostFirst(values) {
  return [...Map.groupBy(values, (value) => value)]
    .sort(([a, ofA], [b, ofB]) => ofB.length - ofA.length || a.localeCompare(b))
    .map(([value, all]) => `${value} (${number(all.length)})`);
}

function heldFigure(cards) {
  const held = cards.filter(isHeld);
  const known = held.map((card) => card.utilization).filter((utilization) => utilization !== null);
  const people = distinct(held.flatMap((card) => card.users)).length;
  const detail = phrases(
    people > 0 && (people === 1 ? "1 person" : `${people} people`),
    known.length > 0 && `${percent(sum(known) / known.length)} use`);
  return figure("busy", "Held", held.length, detail || "cards");
}

function waitingFigure(lab) {
  const tickets = waiting(lab).filter((ticket) => !ticket.stale);
  const oldest = tickets.map((ticket) => ticket.since).sort()[0];
  return figure("waiting", "Waiting", tickets.length, oldest ? `the longest for ${span(oldest, lab.now)}` : "in the queue");
}

function hostsFigure(lab) {
  const stale = lab.hosts.filter((host) => host.stale).map((host) => host.host);
  const value = `${number(lab.hosts.length - stale.length)}/${number(lab.hosts.length)}`;
  if (stale.length === 0) return figure("", "Hosts up", value, "none is stale");
  return figure("trouble", "Hosts up", value, `${stale.length > 2 ? number(stale.length) : stale.join(", ")} stale`);
}

export function summaryView(lab) {
  if (lab.hosts.length > 0 && lab.hosts.every((host) => host.stale)) {
    return [["Free", "Held", "Idle", "Waiting"].map((label) => figure("stale", label, "?", "not known")), hostsFigure(lab)];
  }
  const cards = allCards(lab);
  const idle = cards.filter((card) => card.look === "idle");
  return [
    figure("free", "Free", cards.filter((card) => card.look === "free").length, `of ${count(cards.length, "card")}`),
    heldFigure(cards),
    figure("idle", "Idle", idle.length, few(mostFirst(idle.flatMap((card) => card.users)), 2) || "but held"),
    waitingFigure(lab),
    hostsFigure(lab),
  ];
}
